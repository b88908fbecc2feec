#include "cpu/ensemble/score_updater.hpp"

#include "cpu/runtime/quantiles.hpp"
#include "platform/compiler.hpp"

namespace woodlot {
namespace {

constexpr size_t kLossRows = LossBlock::kMostRows;

// The sum of the losses wraps round when their scale is wrong.
void add_wrapping(int64_t& sum, uint64_t term) { sum = int64_t(uint64_t(sum) + term); }

// The derivatives go unused, so the compiler drops them.
void evaluate_losses(const AnyLoss& any_loss, const LossBlock block) {
  const auto discard = [n = block.n_rows](int, auto derivatives) {
    for (size_t i = 0; i < n; ++i) derivatives(i);
  };
  std::visit([&](const auto& loss) { vectorised([=] { loss.evaluate(block, discard); }); },
             any_loss);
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
      loss_(objective.loss),
      custom_gradients_(custom_gradients),
      n_outputs_(objective.n_outputs({data.target.n_classes, data.target.n_targets})),
      damping_(objective.damping(n_outputs_)),
      bounded_residuals_(objective.has_bounded_residuals()),
      scores_(data.n_rows() * n_outputs_),
      gradients_(2 * data.n_rows() * n_outputs_),
      measures_(objective, n_outputs_, custom_gradients, weights.largest(),
                data.communicator.total_rows) {
  if (custom_gradients) std::fill_n(gradients_.data(), 2 * data.n_rows() * n_outputs_, 0.0f);
}

// Calls task(block, tally, slot) on each block of rows, with its weights read. Returns the tally
// of all threads and workers.
template <class Task>
ScoreUpdater::Figures ScoreUpdater::pass(int n_threads, Task task) {
  const int size = Tally::size(n_outputs_);
  std::vector<Figures> tallies(n_threads);
  const auto visit_rows = [&](size_t start, size_t end, int slot) {
    Block block;
    // A thread makes its own tally, so that no two share a cache line.
    Figures& tally = tallies[slot];
    tally.resize(size);
    for (block.begin = start; block.begin < end; block.begin += kLossRows) {
      block.n = std::min(kLossRows, end - block.begin);
      read_weights(block, tally);
      task(block, tally, slot);
    }
  };
  parallel_rows(data_.n_rows(), n_threads, visit_rows);
  Figures all(size);
  for (const Figures& tally : tallies) {
    if (tally.empty()) continue;
    for (int i = 0; i < Tally::kSums; ++i) add_wrapping(all[i], tally[i]);
    for (int i = Tally::kSums; i < size; ++i) all[i] = std::max(all[i], tally[i]);
  }
  data_.communicator.sum(std::span(all).first(Tally::kSums));
  data_.communicator.max(std::span(all).subspan(Tally::kSums));
  return all;
}

void ScoreUpdater::read_weights(Block& block, Figures& tally) const {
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
  tally[Tally::kTrainingRows] += n_training;
  tally[Tally::kWeightExponents] += exponents;
}

void ScoreUpdater::measure_gradients(const Block& block, int output, Figures& tally) const {
  vectorised([&, n = block.n] {
    const float* const residual = residuals(output) + block.begin;
    const float* const hessian = hessians(output) + block.begin;
    int64_t* const largest = &tally[Tally::largest_of(output)];
    auto most_residual = uint32_t(largest[0]), most_hessian = uint32_t(largest[1]);
    uint32_t exponents = 0;
    for (size_t i = 0; i < n; ++i) {
      most_residual = std::max(most_residual, size_bits(residual[i]));
      most_hessian = std::max(most_hessian, size_bits(hessian[i]));
      exponents += biased_exponent(residual[i]);
    }
    largest[0] = most_residual, largest[1] = most_hessian;
    tally[Tally::kResidualExponents] += exponents;
  });
}

void ScoreUpdater::add_losses(const Block& block, Figures& tally) const {
  vectorised([&, n = block.n, scale = measures_.loss_scale()] {
    uint64_t all = 0, of_training = 0;
    int64_t largest = tally[Tally::kLargestLoss];
    for (size_t i = 0; i < n; ++i) {
      const double term = times_weight(block.loss[i], block.weight[i]);
      const int64_t fixed = nearest(term * scale);
      largest = std::max(largest, size_bits(term));
      all += fixed;
      of_training += block.training_weight[i] > 0 ? fixed : 0;
    }
    add_wrapping(tally[Tally::kTrainingLoss], of_training);
    add_wrapping(tally[Tally::kValidationLoss], all - of_training);
    tally[Tally::kLargestLoss] = largest;
  });
}

ScoreUpdater::Figures ScoreUpdater::evaluate(int n_threads, const Move& move) {
  std::vector<Buffer<double>> scratch(n_threads);
  return pass(n_threads, [&](Block& block, Figures& tally, int slot) {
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
      evaluate_losses(loss_, rows);
    } else {
      // The visit is outside the kernel, which can only inline what it calls directly.
      std::visit([&](const auto& loss) { vectorised([=] { loss.evaluate(rows, keep); }); }, loss_);
    }
    add_losses(block, tally);
  });
}

void ScoreUpdater::update(int n_threads, const Move& move) {
  const auto move_all = [&] {
    parallel_rows(data_.n_rows(), n_threads,
                  [&](size_t begin, size_t end, int) { move(begin, end); });
  };
  if (custom_gradients_ && std::holds_alternative<NoLoss>(loss_)) return move_all();
  const auto move_and_evaluate = [&]<class T>(T& loss) {
    if constexpr (PreparedLoss<T>) {
      move_all();
      if (!custom_gradients_) loss.prepare(FoldErrors(*this, n_threads));
      return evaluate(n_threads, nullptr);
    } else {
      return evaluate(n_threads, move);
    }
  };
  Figures tally = std::visit(move_and_evaluate, loss_);
  while (!measures_.note_losses(tally)) tally = evaluate(n_threads, nullptr);
}

void ScoreUpdater::set_gradients(const double* gradients, const double* hessians) {
  const Figures all = pass(data_.n_threads, [&](Block& block, Figures& tally, int) {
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
  measures_.note_custom_gradients(all);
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
    evaluate_losses(loss_,
                    {n, n_outputs_, y.data(), picked.data(), n, &losses[begin], scratch.data()});
  });
  return losses;
}

}  // namespace woodlot
