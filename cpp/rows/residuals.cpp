#include "rows/residuals.hpp"

#include <stdexcept>

#include "rows/quantiles.hpp"

namespace woodlot {
namespace {

uint32_t size_bits(float x) { return std::bit_cast<uint32_t>(x) & 0x7FFFFFFF; }

template <class Visitor>
void with_loss(const Loss& loss, Huber huber, Visitor visit) {
  switch (loss.kind) {
    case LossKind::absolute_error:
      return visit(Pinball{0.5, 2.0});
    case LossKind::quantile:
      return visit(Pinball{loss.quantile, 1.0});
    case LossKind::huber:
      return visit(huber);
    case LossKind::binary:
      return visit(LogLoss{});
    case LossKind::tweedie:
      if (loss.power == 1) return visit(Poisson{loss.unit});
      if (loss.power == 2) return visit(Gamma{});
      return visit(Tweedie{loss.power, loss.unit});
    default:
      return visit(SquaredError{});
  }
}

}  // namespace

Residuals::Residuals(const Target& target, const SampleWeights& weights, const uint8_t* held_out,
                     const Loss& loss, bool by_row, const Peers& peers)
    : target_(target),
      weights_(weights),
      held_out_(held_out),
      loss_(loss),
      peers_(peers),
      n_outputs_(loss.kind == LossKind::multiclass ? target.n_classes : 1),
      row_stride_(by_row ? n_outputs_ : 1),
      output_stride_(by_row ? 1 : target.n_rows),
      scores_(target.n_rows * n_outputs_),
      slopes_(target.n_rows * n_outputs_) {}

void Residuals::update(int n_threads, const std::function<void(size_t, size_t)>& move) {
  if (loss_.kind == LossKind::huber) {
    parallel_blocks(target_.n_rows, kRowBlock, n_threads,
                    [&](size_t begin, size_t end, int) { move(begin, end); });
    set_huber_limit(n_threads);
    pass(n_threads, nullptr);
  } else {
    pass(n_threads, move);
  }
  if (!std::ranges::all_of(largest_, [](double size) { return std::isfinite(size); })) {
    throw std::overflow_error("Training diverged: the scores overflowed. Lower learning_rate.");
  }
  // Losses are summed at the last round's scale, which seldom proves to be the wrong one. The
  // right one depends on this round alone, and so not on how the scores were reached.
  const double largest = std::max(largest_.back(), 1e-250);
  const double scale =
      scale_for(std::ldexp(1.0, std::ilogb(largest) | 3), term_bits(peers_.total_rows));
  if (std::exchange(loss_scale_, scale) != scale) pass(n_threads, nullptr);
}

void Residuals::set_huber_limit(int n_threads) {
  huber_.limit = quantiles(
      target_.n_rows, 1, loss_.quantile, [](size_t) { return 0; },
      [y = target_.numbers, score = scores(0)](size_t row) {
        return std::abs(y[row] - score[row]);
      },
      [this](size_t row) { return trains_on(row) ? weights_.fixed(row) : 0; }, peers_,
      n_threads)[0];
  // If nearly all errors are zero, a limit of zero would hide the others.
  if (huber_.limit == 0) huber_.limit = kInfinity;
}

void Residuals::pass(int n_threads, const std::function<void(size_t, size_t)>& move) {
  tallies_.resize(n_threads);
  for (Tally& tally : tallies_) {
    tally.losses[0] = tally.losses[1] = tally.exponents = tally.n_training = tally.largest_loss = 0;
    tally.largest.assign(2 * n_outputs_, 0);
    if (loss_.kind == LossKind::multiclass) tally.chances.resize(n_outputs_ * kBlock);
  }
  parallel_blocks(target_.n_rows, 8 * kBlock, n_threads, [&](size_t start, size_t end, int slot) {
    for (size_t begin = start; begin < end; begin += kBlock) {
      const size_t n = std::min(kBlock, end - begin);
      if (move) move(begin, begin + n);
      vectorised([&] { update_block(begin, n, tallies_[slot]); });
    }
  });
  sums_ = {};
  std::vector<int64_t> largest(2 * n_outputs_ + 1);
  for (const Tally& tally : tallies_) {
    const int64_t sums[] = {tally.losses[0], tally.losses[1], tally.exponents, tally.n_training};
    for (size_t i = 0; i < sums_.size(); ++i)
      sums_[i] = int64_t(uint64_t(sums_[i]) + uint64_t(sums[i]));
    for (int i = 0; i < 2 * n_outputs_; ++i)
      largest[i] = std::max<int64_t>(largest[i], tally.largest[i]);
    largest.back() = std::max(largest.back(), tally.largest_loss);
  }
  peers_.sum(sums_);
  peers_.max(largest);
  largest_.clear();
  for (int i = 0; i < 2 * n_outputs_; ++i)
    largest_.push_back(std::bit_cast<float>(uint32_t(largest[i])));
  largest_.push_back(std::bit_cast<double>(largest.back()));
}

void Residuals::update_block(size_t begin, size_t n, Tally& tally) {
  double y[kBlock], weight[kBlock], training[kBlock], loss[kBlock];
  float residual[kBlock], hessian[kBlock];
  if (target_.n_classes > 0) {
    std::copy_n(target_.labels + begin, n, y);
  } else {
    std::copy_n(target_.numbers + begin, n, y);
  }
  weights_.data() ? std::copy_n(weights_.data() + begin, n, weight) : std::fill_n(weight, n, 1.0);
  std::fill_n(training, n, 1.0);
  if (const uint8_t* const held_out = held_out_) {
    for (size_t i = 0; i < n; ++i) training[i] = 1 - held_out[begin + i];
  }

  const auto set = [&](size_t i, double own_residual, double own_hessian) {
    residual[i] = static_cast<float>(own_residual * (weight[i] * training[i]));
    hessian[i] = static_cast<float>(own_hessian * (weight[i] * training[i]));
  };
  const auto store = [&](int output) {
    Slope* const slopes = slopes_.data() + output * output_stride_ + begin * row_stride_;
    if (row_stride_ == 1) {
      for (size_t i = 0; i < n; ++i) slopes[i] = {residual[i], hessian[i]};
    } else {
      for (size_t i = 0; i < n; ++i) slopes[i * row_stride_] = {residual[i], hessian[i]};
    }
    uint32_t most_residual = tally.largest[2 * output],
             most_hessian = tally.largest[2 * output + 1];
    for (size_t i = 0; i < n; ++i) {
      most_residual = std::max(most_residual, size_bits(residual[i]));
      most_hessian = std::max(most_hessian, size_bits(hessian[i]));
    }
    tally.largest[2 * output] = most_residual, tally.largest[2 * output + 1] = most_hessian;
  };

  if (loss_.kind != LossKind::multiclass) {
    with_loss(loss_, huber_, [&, score = scores(0) + begin](auto at) {
      for (size_t i = 0; i < n; ++i) {
        const Point point = at(y[i], score[i]);
        set(i, point.residual, point.hessian);
        loss[i] = point.loss;
      }
    });
    store(0);
  } else {
    double top[kBlock], sum[kBlock];
    std::fill_n(top, n, -kInfinity);
    std::fill_n(sum, n, 0.0);
    std::fill_n(loss, n, 0.0);
    for (int k = 0; k < n_outputs_; ++k) {
      const double* const score = scores(k) + begin;
      for (size_t i = 0; i < n; ++i) top[i] = score[i] > top[i] ? score[i] : top[i];
    }
    for (int k = 0; k < n_outputs_; ++k) {
      const double* const score = scores(k) + begin;
      double* __restrict const chances = &tally.chances[k * kBlock];
      for (size_t i = 0; i < n; ++i) {
        const double behind = top[i] - score[i];
        sum[i] += chances[i] = exponential(-behind);
        loss[i] += y[i] == k ? behind : 0.0;
      }
    }
    for (size_t i = 0; i < n; ++i) loss[i] += logarithm(sum[i]), sum[i] = 1 / sum[i];
    // All classes step at once, so each goes (K - 1) / K of the way (Friedman, 2001).
    const double damping = n_outputs_ / std::max(1.0, n_outputs_ - 1.0);
    for (int k = 0; k < n_outputs_; ++k) {
      const double* const chances = &tally.chances[k * kBlock];
      for (size_t i = 0; i < n; ++i) {
        const double p = chances[i] * sum[i];
        set(i, (y[i] == k ? 1.0 : 0.0) - p, p * (1 - p) * damping);
      }
      store(k);
    }
  }

  // A class's residual is at most the row's weight, and a small one says that the row is settled.
  if (loss_.is_of_classes()) {
    for (size_t i = 0; i < n; ++i) residual[i] = static_cast<float>(weight[i] * training[i]);
  }
  uint32_t exponents = 0;
  for (size_t i = 0; i < n; ++i) exponents += size_bits(residual[i]) >> 23;
  // Unsigned, since these wrap round when the scale is wrong.
  uint64_t all = 0, of_training = 0;
  int64_t largest = tally.largest_loss, n_training = 0;
  for (size_t i = 0; i < n; ++i) {
    const double term = loss[i] * weight[i];
    largest = std::max(largest, std::bit_cast<int64_t>(term) & INT64_MAX);
    all += nearest(term * loss_scale_);
    of_training += nearest(term * loss_scale_ * training[i]);
    n_training += nearest(training[i]);
  }
  tally.losses[0] = int64_t(tally.losses[0] + of_training);
  tally.losses[1] = int64_t(tally.losses[1] + (all - of_training));
  tally.exponents += exponents;
  tally.n_training += n_training;
  tally.largest_loss = largest;
}

bool Residuals::are_of_like_size() const {
  const double usual_exponent = double(sums_[2]) / double(std::max<int64_t>(sums_[3], 1)) - 127;
  const double largest = loss_.is_of_classes() ? weights_.largest() : largest_[0];
  return largest > 0 && usual_exponent >= std::ilogb(largest) - (loss_.is_of_classes() ? 4 : 9);
}

}  // namespace woodlot
