// One boosted model's scores on the training rows, and the residuals that follow from them.
#pragma once

#include "rows/losses.hpp"
#include "rows/target_terms.hpp"

namespace woodlot {

// Both are multiplied by the row's weight, and are zero for a held-out row.
struct Slope {
  float residual, hessian;
};

class Residuals {
 public:
  // `by_row` keeps a row's slopes together, for trees that serve all outputs at once.
  Residuals(const Target& target, const SampleWeights& weights, const uint8_t* held_out,
            const Loss& loss, bool by_row, const Peers& peers);

  int n_outputs() const { return n_outputs_; }
  bool trains_on(size_t row) const { return held_out_ == nullptr || held_out_[row] == 0; }
  const uint8_t* held_out() const { return held_out_; }

  double* scores(int output) const { return scores_.data() + output * target_.n_rows; }
  const Slope* slopes(int output) const { return slopes_.data() + output * output_stride_; }
  size_t row_stride() const { return row_stride_; }

  // Recomputes the slopes and losses. move(begin, end) is first called once on each block of
  // rows, to change their scores while they are in cache.
  void update(int n_threads, const std::function<void(size_t, size_t)>& move);

  double largest_residual(int output) const { return largest_[2 * output]; }
  double largest_hessian(int output) const { return largest_[2 * output + 1]; }
  double huber_limit() const { return huber_.limit; }

  // Whether the usual residual is within a few powers of two of the largest.
  bool are_of_like_size() const;

  // Weighted sums over all workers.
  double training_loss() const { return double(sums_[0]) / loss_scale_; }
  double held_out_loss() const { return double(sums_[1]) / loss_scale_; }

 private:
  static constexpr size_t kBlock = 512;

  // One thread's findings. Sizes are kept as their bits, which sort as they do.
  struct alignas(64) Tally {
    int64_t losses[2], exponents, n_training, largest_loss;
    std::vector<uint32_t> largest;
    std::vector<double> chances;
  };

  void pass(int n_threads, const std::function<void(size_t, size_t)>& move);
  void update_block(size_t begin, size_t n, Tally& tally);
  void set_huber_limit(int n_threads);

  Target target_;
  const SampleWeights& weights_;
  const uint8_t* held_out_;
  Loss loss_;
  const Peers& peers_;
  int n_outputs_;
  size_t row_stride_, output_stride_;
  Buffer<double> scores_;
  Buffer<Slope> slopes_;
  Huber huber_{0.0, loss_.first_limit};
  double loss_scale_ = 0.0;
  std::vector<Tally> tallies_;
  std::array<int64_t, 4> sums_{};  // training loss, held-out loss, exponents, training rows
  std::vector<double> largest_;    // each output's residual and hessian, then the loss
};

}  // namespace woodlot
