#include "cpu/ensemble/score_updater.hpp"

#include <stdexcept>

#include "cpu/runtime/quantiles.hpp"
#include "platform/compiler.hpp"

namespace woodlot {
namespace {

constexpr size_t kLossRows = LossBlock::kMostRows;

uint32_t size_bits(float x) { return std::bit_cast<uint32_t>(x) & 0x7FFFFFFF; }
uint32_t biased_exponent(float x) { return size_bits(x) >> 23; }

// Gives zero for a row of no weight, even if x is not finite. A mask, since selecting would make
// the read of x conditional, which is slow.
double times_weight(double x, double weight) {
  return std::bit_cast<double>(std::bit_cast<int64_t>(x * weight) & -int64_t{weight > 0});
}

// The derivatives go unused, so the compiler drops them.
void evaluate_losses(const Objective& objective, const LossBlock block) {
  const auto discard = [n = block.n_rows](int, auto derivatives) {
    for (size_t i = 0; i < n; ++i) derivatives(i);
  };
  std::visit([&](const auto& loss) { vectorised([=] { loss.evaluate(block, discard); }); },
             objective);
}

class FoldErrors final : public TrainingErrors {
 public:
  FoldErrors(const ScoreUpdater& fold, int n_threads) : fold_(fold), n_threads_(n_threads) {}

  double absolute_error_quantile(double alpha) const override {
    const Dataset& data = fold_.data();
    const auto size = [error = fold_.errors(0)](size_t row) { return std::abs(error(row)); };
    const auto weight = [&fold = fold_, weights = fold_.weights()](size_t row) {
      return fold.role(row) == Role::training ? weights.fixed(row) : 0;
    };
    return quantiles(
        data.n_rows(), 1, alpha, [](size_t) { return 0; }, size, weight, data.communicator,
        n_threads_)[0];
  }

 private:
  const ScoreUpdater& fold_;
  int n_threads_;
};

}  // namespace

// Consecutive rows, on their way through a pass.
struct ScoreUpdater::Block {
  size_t begin, n;
  // A weight is 0 for an unused row, and a training weight for a validation row too.
  const double *weight, *training_weight;
  alignas(64) double labels[kLossRows], masked_weights[2][kLossRows], loss[kLossRows];

  template <class DerivativesOf>
  void weigh(DerivativesOf derivatives, double damping, const ScoreUpdater& fold, int output) {
    const double* const weights = training_weight;
    float* const residual = fold.residuals(output) + begin;
    float* const hessian = fold.hessians(output) + begin;
    WOODLOT_INDEPENDENT_TURNS
    for (size_t i = 0, end = n; i < end; ++i) {
      const Derivatives row = derivatives(i);
      residual[i] = static_cast<float>(times_weight(row.residual, weights[i]));
      hessian[i] = static_cast<float>(times_weight(row.hessian * damping, weights[i]));
    }
  }
};

ScoreUpdater::ScoreUpdater(const Dataset& data, const SampleWeights& weights, const Role* roles,
                           const Objective& objective, bool custom_gradients)
    : data_(data),
      weights_(weights),
      roles_(roles),
      objective_(objective),
      custom_gradients_(custom_gradients),
      n_outputs_(count_outputs(objective, {data.target.n_classes, data.target.n_targets})),
      damping_(std::visit([&](const auto& loss) { return loss.damping(n_outputs_); }, objective)),
      bounded_residuals_(
          std::visit([](const auto& loss) { return loss.kBoundedResiduals; }, objective)),
      scores_(data.n_rows() * n_outputs_),
      gradients_(2 * data.n_rows() * n_outputs_),
      largest_residuals_(n_outputs_),
      largest_hessians_(n_outputs_) {
  if (custom_gradients) std::fill_n(gradients_.data(), 2 * data.n_rows() * n_outputs_, 0.0f);
}

// Calls task(block, tally, slot) on each block of rows, with its weights read. Returns the tally
// of all threads and workers.
template <class Task>
ScoreUpdater::Tally ScoreUpdater::pass(int n_threads, Task task) {
  // A thread makes its own tally, so that no two share a cache line.
  std::vector<std::unique_ptr<Tally>> tallies(n_threads);
  const auto visit_rows = [&](size_t start, size_t end, int slot) {
    Block block;
    if (!tallies[slot]) tallies[slot] = std::make_unique<Tally>(n_outputs_);
    Tally& tally = *tallies[slot];
    for (block.begin = start; block.begin < end; block.begin += kLossRows) {
      block.n = std::min(kLossRows, end - block.begin);
      read_weights(block, tally);
      task(block, tally, slot);
    }
  };
  parallel_rows(data_.n_rows(), n_threads, visit_rows);
  Tally all(n_outputs_);
  for (const auto& tally : tallies) {
    if (tally) all.merge(*tally);
  }
  data_.communicator.sum(all.sums);
  data_.communicator.max(all.largest);
  return all;
}

void ScoreUpdater::Tally::merge(const Tally& other) {
  for (int sum = 0; sum < kSums; ++sum) add(sum, other.sums[sum]);
  std::ranges::transform(largest, other.largest, largest.begin(), std::ranges::max);
}

void ScoreUpdater::read_weights(Block& block, Tally& tally) const {
  const size_t n = block.n;
  const double* const given =
      weights_.data() ? weights_.data() + block.begin : kOnes<double, kLossRows>.data();
  block.weight = block.training_weight = given;
  auto n_training = static_cast<uint32_t>(n);
  if (roles_ != nullptr) {
    n_training = vectorised([=, &masked = block.masked_weights, roles = roles_ + block.begin] {
      // Two loops and no selection, so that the weights are read by plain vector loads.
      int32_t used[kLossRows], trains[kLossRows];
      uint32_t count = 0;
      for (size_t i = 0; i < n; ++i) {
        used[i] = roles[i] != Role::unused;
        count += trains[i] = roles[i] == Role::training;
      }
      for (size_t i = 0; i < n; ++i) {
        const double weight = given[i];
        masked[0][i] = weight * used[i];
        masked[1][i] = weight * trains[i];
      }
      return count;
    });
    block.weight = block.masked_weights[0];
    block.training_weight = block.masked_weights[1];
  }
  uint32_t exponents = n_training * biased_exponent(1.0f);
  if (weights_.data() != nullptr && bounded_residuals_) {
    exponents = vectorised([n, weights = block.training_weight] {
      uint32_t sum = 0;
      for (size_t i = 0; i < n; ++i) sum += biased_exponent(float(weights[i]));
      return sum;
    });
  }
  tally.add(Tally::kTrainingRows, n_training);
  tally.add(Tally::kWeightExponents, exponents);
}

void ScoreUpdater::measure_gradients(const Block& block, int output, Tally& tally) const {
  vectorised([&, n = block.n] {
    const float* const residual = residuals(output) + block.begin;
    const float* const hessian = hessians(output) + block.begin;
    int64_t* const largest = &tally.largest[2 * output];
    auto most_residual = uint32_t(largest[0]), most_hessian = uint32_t(largest[1]);
    uint32_t exponents = 0;
    for (size_t i = 0; i < n; ++i) {
      most_residual = std::max(most_residual, size_bits(residual[i]));
      most_hessian = std::max(most_hessian, size_bits(hessian[i]));
      exponents += biased_exponent(residual[i]);
    }
    largest[0] = most_residual, largest[1] = most_hessian;
    tally.add(Tally::kResidualExponents, exponents);
  });
}

void ScoreUpdater::add_losses(const Block& block, Tally& tally) const {
  vectorised([&, n = block.n, scale = loss_scale_] {
    uint64_t all = 0, of_training = 0;
    int64_t largest = tally.largest.back();
    for (size_t i = 0; i < n; ++i) {
      const double term = times_weight(block.loss[i], block.weight[i]);
      const int64_t fixed = nearest(term * scale);
      largest = std::max(largest, std::bit_cast<int64_t>(term) & INT64_MAX);
      all += fixed;
      of_training += block.training_weight[i] > 0 ? fixed : 0;
    }
    tally.add(Tally::kTrainingLoss, of_training);
    tally.add(Tally::kValidationLoss, all - of_training);
    tally.largest.back() = largest;
  });
}

ScoreUpdater::Tally ScoreUpdater::evaluate(int n_threads, const Move& move) {
  std::vector<Buffer<double>> scratch(n_threads);
  return pass(n_threads, [&](Block& block, Tally& tally, int slot) {
    const size_t begin = block.begin, n = block.n;
    if (move) move(begin, begin + n);
    const Target& target = data_.target;
    if (target.n_classes > 0) {
      vectorised(
          [n, from = target.labels + begin, to = block.labels] { std::copy_n(from, n, to); });
    }
    const double* const y =
        target.n_classes > 0 ? block.labels : target.numbers + begin * target.n_targets;
    scratch[slot].reserve(n_outputs_ * kLossRows);
    const LossBlock rows{n,          n_outputs_,          y, scores(0) + begin, data_.n_rows(),
                         block.loss, scratch[slot].data()};
    const auto keep = [&, damping = damping_](int output, auto derivatives) {
      block.weigh(derivatives, damping, *this, output);
      measure_gradients(block, output, tally);
    };
    if (custom_gradients_) {
      evaluate_losses(objective_, rows);
    } else {
      // The visit is outside the kernel, which can only inline what it calls directly.
      std::visit([&](const auto& loss) { vectorised([=] { loss.evaluate(rows, keep); }); },
                 objective_);
    }
    add_losses(block, tally);
  });
}

void ScoreUpdater::update(int n_threads, const Move& move) {
  const auto move_all = [&] {
    parallel_rows(data_.n_rows(), n_threads,
                  [&](size_t begin, size_t end, int) { move(begin, end); });
  };
  if (custom_gradients_ && std::holds_alternative<NoLoss>(objective_)) return move_all();
  const auto move_and_evaluate = [&]<class T>(T& loss) {
    if constexpr (PreparedLoss<T>) {
      move_all();
      if (!custom_gradients_) loss.prepare(FoldErrors(*this, n_threads));
      return evaluate(n_threads, nullptr);
    } else {
      return evaluate(n_threads, move);
    }
  };
  Tally tally = std::visit(move_and_evaluate, objective_);
  const double largest_loss = std::bit_cast<double>(tally.largest.back());
  if (!std::isfinite(largest_loss) || !(custom_gradients_ || note_gradients(tally))) {
    throw std::overflow_error("Training diverged: the scores overflowed. Lower learning_rate.");
  }
  // Losses are summed at the last round's scale, which seldom proves to be the wrong one. The
  // right one depends on this round alone, and so not on how the scores were reached.
  const double bound = std::ldexp(1.0, std::ilogb(std::max(largest_loss, 1e-250)) | 3);
  const double scale = scale_for(bound, term_bits(data_.communicator.total_rows));
  if (std::exchange(loss_scale_, scale) != scale) tally = evaluate(n_threads, nullptr);
  training_loss_ = double(tally.sums[Tally::kTrainingLoss]) / scale;
  validation_loss_ = double(tally.sums[Tally::kValidationLoss]) / scale;
}

void ScoreUpdater::set_gradients(const double* gradients, const double* hessians) {
  const Tally all = pass(data_.n_threads, [&](Block& block, Tally& tally, int) {
    for (int output = 0; output < n_outputs_; ++output) {
      const size_t width = n_outputs_, first = block.begin * width + output;
      vectorised([this, &block, output, width, g = gradients + first, h = hessians + first,
                  damping = damping_] {
        if (width == 1) {
          block.weigh([=](size_t i) { return Derivatives{-g[i], h[i]}; }, damping, *this, output);
        } else {
          block.weigh([=](size_t i) { return Derivatives{-g[i * width], h[i * width]}; }, damping,
                      *this, output);
        }
      });
      measure_gradients(block, output, tally);
    }
  });
  if (!note_gradients(all)) {
    throw std::overflow_error(
        "A gradient or hessian, times its row's weight, is too large for float32. "
        "Scale the loss down, or lower learning_rate.");
  }
}

// Notes the gradients' sizes. Returns false if one overflowed.
bool ScoreUpdater::note_gradients(const Tally& tally) {
  for (int output = 0; output < n_outputs_; ++output) {
    const auto residual = std::bit_cast<float>(uint32_t(tally.largest[2 * output]));
    const auto hessian = std::bit_cast<float>(uint32_t(tally.largest[2 * output + 1]));
    if (!std::isfinite(residual) || !std::isfinite(hessian)) return false;
    largest_residuals_[output] = residual;
    largest_hessians_[output] = hessian;
  }
  const float largest = std::ranges::max(largest_residuals_);
  const auto n_rows = double(std::max<int64_t>(tally.sums[Tally::kTrainingRows], 1));
  const auto is_typical = [&](Tally::Sum exponents, double count, double size, int within_bits) {
    return size > 0 &&
           double(tally.sums[exponents]) / count - 127 >= std::ilogb(size) - within_bits;
  };
  // A bounded residual that is small belongs to a settled row, so only the weights need be alike.
  // Custom gradients count as bounded for as long as they keep to the objective's bound.
  const bool bounded =
      bounded_residuals_ && (!custom_gradients_ || largest <= float(weights_.largest()));
  residuals_are_alike_ =
      bounded ? is_typical(Tally::kWeightExponents, n_rows, weights_.largest(), 4)
              : is_typical(Tally::kResidualExponents, n_rows * n_outputs_, largest, 9);
  return true;
}

std::vector<double> ScoreUpdater::row_losses(std::span<const Row> rows) const {
  const Target& target = data_.target;
  std::vector<double> losses(rows.size());
  parallel_blocks(rows.size(), kLossRows, data_.n_threads, [&](size_t begin, size_t end, int) {
    const size_t n = end - begin;
    const size_t n_targets = target.n_targets;
    const Buffer<double> y(n * n_targets);
    for (size_t i = 0; i < n * n_targets; ++i) {
      const size_t at = rows[begin + i / n_targets] * n_targets + i % n_targets;
      y[i] = target.n_classes > 0 ? target.labels[at] : target.numbers[at];
    }
    const Buffer<double> picked(n_outputs_ * n), scratch(n_outputs_ * kLossRows);
    for (int output = 0; output < n_outputs_; ++output) {
      for (size_t i = 0; i < n; ++i) picked[output * n + i] = scores(output)[rows[begin + i]];
    }
    evaluate_losses(objective_,
                    {n, n_outputs_, y.data(), picked.data(), n, &losses[begin], scratch.data()});
  });
  return losses;
}

}  // namespace woodlot
