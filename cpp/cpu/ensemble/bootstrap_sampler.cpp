#include "cpu/ensemble/bootstrap_sampler.hpp"

#include "cpu/runtime/row_loops.hpp"
#include "platform/compiler.hpp"

namespace woodlot {

void BootstrapSampler::weigh(const int64_t* weights, const Communicator& communicator,
                             int n_threads) {
  std::vector<uint64_t> starts(n_rows_ / kRowBlock + 2);
  parallel_blocks(n_rows_, kRowBlock, n_threads, [&](size_t begin, size_t end, int) {
    starts[begin / kRowBlock + 1] = std::reduce(weights + begin, weights + end);
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  here_ = starts.back();
  const auto [before, total] = communicator.prefix_sum(static_cast<int64_t>(here_));
  before_ = before, total_ = total;
  weighted_ = true;

  shift_ = std::max(0, bits_for(int64_t(here_)) - bits_for(int64_t(n_rows_)));
  ends_.reserve(n_rows_);
  guide_.reserve((here_ >> shift_) + 1);
  parallel_blocks(n_rows_, kRowBlock, n_threads, [&](size_t begin, size_t end, int) {
    uint64_t so_far = starts[begin / kRowBlock];
    uint64_t mark = (so_far + (uint64_t{1} << shift_) - 1) >> shift_;
    for (size_t row = begin; row < end; ++row) {
      ends_[row] = so_far += weights[row];
      for (; mark << shift_ < so_far; ++mark) guide_[mark] = static_cast<Row>(row);
    }
  });
}

void BootstrapSampler::count(Key key, int64_t n_draws, int n_threads, uint32_t* counts) const {
  n_threads = threads_for(double(n_draws) / 8, n_threads);
  for_each_row(n_rows_, n_threads, [=](size_t row) { counts[row] = 0; });
  parallel_blocks(n_draws, 8 * kRowBlock, n_threads, [&](size_t begin, size_t end, int) {
    for (size_t draw = begin; draw < end; ++draw) {
      const uint64_t point = below(child_key(key, draw), total_) - before_;
      if (point >= here_) continue;
      size_t row = weighted_ ? guide_[point >> shift_] : point;
      while (weighted_ && ends_[row] <= point) ++row;
      if (n_threads == 1) {
        ++counts[row];
      } else {
        add_atomically(counts[row], uint32_t{1});
      }
    }
  });
}

}  // namespace woodlot
