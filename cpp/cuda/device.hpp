// One fit's use of a card. All the back ends of the fit share it, on one thread.
#pragma once

#include "cuda/bin_store.hpp"

namespace woodlot::cuda {

class Device {
 public:
  explicit Device(std::shared_ptr<Card> card)
      : stream_(std::make_shared<Stream>(std::move(card))), bins_(*stream_) {}

  Stream& stream() { return *stream_; }
  BinStore& bins() { return bins_; }

  // Returns working memory, whose contents last until it is next asked for.
  template <class T>
  T* scratch(size_t n) {
    if (n * sizeof(T) > scratch_bytes_) {
      if (scratch_) stream_->wait();
      scratch_ = nullptr, scratch_bytes_ = 0;
      scratch_ = stream_->allocate<char>(n * sizeof(T));
      scratch_bytes_ = n * sizeof(T);
    }
    return reinterpret_cast<T*>(scratch_.get());
  }

  // Returns how large the working memory should be at most. The rest is left for later back ends.
  size_t scratch_budget() const { return (stream_->free_bytes() + scratch_bytes_) / 2; }

 private:
  std::shared_ptr<Stream> stream_;
  BinStore bins_;
  DeviceArray<char> scratch_;
  size_t scratch_bytes_ = 0;
};

}  // namespace woodlot::cuda
