#include "cpu/linear/linear_model.hpp"

#include "cpu/linear/design.hpp"
#include "cpu/runtime/row_loops.hpp"

namespace woodlot {
namespace {

using Values = std::vector<double>;

constexpr int kSteps = 30;
// A fit ends when the gradient's squared size has fallen to this share of its first value.
constexpr double kTolerance = 1e-5;
// The longest step on a logarithmic scale, where a longer one may overshoot by far.
constexpr double kLongestStep = 3.0;

// Calls task(i, row, output) for each place i of a matrix that has a column for each raw score.
template <class Task>
void for_each_place(size_t size, size_t width, Task task) {
  if (width == 1) {
    return vectorised([=] {
      for (size_t i = 0; i < size; ++i) task(i, i, 0);
    });
  }
  for (size_t row = 0, i = 0; i < size; ++row) {
    for (size_t output = 0; output < width; ++output) task(i++, row, output);
  }
}

double ratio(double above, double below) { return below > 0 ? above / below : 0.0; }

// Preconditioned conjugate gradients, with a secant step along each direction. Each raw score has
// its own step, unless the loss couples them.
class Descent {
 public:
  Descent(const LinearSample& sample, int n_threads)
      : sample_(sample),
        n_threads_(n_threads),
        width_(sample.start.size() / sample.weights.size()),
        design_(sample.binnings, sample.bins, sample.weights, width_, n_threads),
        coefficients_(design_.sizes().size() * width_),
        scores_(sample.start),
        by_row_(scores_.size()),
        change_(scores_.size()),
        trial_scores_(scores_.size()),
        trial_by_row_(scores_.size()) {
    move_scores(Values(width_), scores_, by_row_);
  }

  Values fit(double penalty) {
    const size_t n = coefficients_.size();
    Values gradient(n), before(n), scaled(n), direction(n);
    Values size(width_, 1.0), step(width_, 1.0), first_size;
    for (int number = 0; number < kSteps; ++number) {
      checkpoint();
      std::swap(before, gradient);
      design_.multiply_transposed(by_row_.data(), gradient.data());
      for_each_place(n, width_, [&](size_t i, size_t column, size_t) {
        gradient[i] += penalty * coefficients_[i];
        scaled[i] = gradient[i] / (design_.sizes()[column] * sample_.loss.curvature + penalty);
      });
      const Values turn = sums(n, [&](size_t i) { return scaled[i] * (gradient[i] - before[i]); });
      for_each_place(n, width_, [&](size_t i, size_t, size_t k) {
        direction[i] = std::max(0.0, ratio(turn[k], size[k])) * direction[i] - scaled[i];
      });
      size = sums(n, [&](size_t i) { return scaled[i] * gradient[i]; });
      if (number == 0) first_size = size;
      const auto is_small = [](double now, double first) { return now <= first * kTolerance; };
      if (std::ranges::equal(size, first_size, is_small)) break;
      take_step(direction, gradient, penalty, step);
    }
    return design_.table(coefficients_.data());
  }

 private:
  // Moves to where the slope would be zero, judged from a trial step as long as the last `step`.
  void take_step(const Values& direction, const Values& gradient, double penalty, Values& step) {
    const size_t n = direction.size(), n_scores = scores_.size();
    design_.multiply(direction.data(), change_.data());
    double longest = kInfinity;
    if (!sample_.loss.is_quadratic) {
      const double most = max_over(n_scores, 1, [&](size_t i) { return std::abs(change_[i]); });
      longest = kLongestStep / (most > 0 ? most : 1.0);
    }
    for (double& length : step) length = std::min(length > 0 ? length : 1.0, longest);
    move_scores(step, trial_scores_, trial_by_row_);
    const Values rise =
        sums(n_scores, [&](size_t i) { return (trial_by_row_[i] - by_row_[i]) * change_[i]; });
    const Values square = sums(n, [&](size_t i) { return direction[i] * direction[i]; });
    const Values slope = sums(n, [&](size_t i) { return gradient[i] * direction[i]; });
    for (size_t k = 0; k < width_; ++k) {
      step[k] = std::clamp(ratio(-slope[k], rise[k] / step[k] + penalty * square[k]), 0.0, longest);
    }
    for_each_place(n, width_,
                   [&](size_t i, size_t, size_t k) { coefficients_[i] += step[k] * direction[i]; });
    move_scores(step, scores_, by_row_);
  }

  // Writes the scores that this step leads to, and the weighted gradient there.
  void move_scores(const Values& step, Values& scores, Values& gradient) const {
    const size_t n_rows = sample_.weights.size();
    const size_t block = sample_.loss.is_by_row ? Design::kRowBlock : n_rows;
    parallel_blocks(n_rows, block, n_threads_, [&](size_t begin, size_t end, int) {
      const size_t start = begin * width_, size = (end - begin) * width_;
      for_each_place(size, width_, [&, start](size_t i, size_t, size_t k) {
        scores[start + i] = scores_[start + i] + step[k] * change_[start + i];
      });
      sample_.loss.gradient(begin, {&scores[start], size}, {&gradient[start], size});
      for_each_place(size, width_, [&, start, begin](size_t i, size_t row, size_t) {
        gradient[start + i] *= sample_.weights[begin + row];
      });
    });
  }

  // Returns each raw score's sum of term(i). If the loss couples them, each gets the sum of all.
  template <class Term>
  Values sums(size_t size, Term term) const {
    Values totals(width_);
    if (width_ == 1 || sample_.loss.couples_outputs) {
      double total = 0.0;
      for (size_t i = 0; i < size; ++i) total += term(i);
      std::ranges::fill(totals, total);
    } else {
      for_each_place(size, width_, [&](size_t i, size_t, size_t k) { totals[k] += term(i); });
    }
    return totals;
  }

  const LinearSample& sample_;
  int n_threads_;
  size_t width_;
  Design design_;
  Values coefficients_, scores_;
  Values by_row_;  // the weighted gradient at the scores
  Values change_;  // what a step of 1 along the direction adds to the scores
  Values trial_scores_, trial_by_row_;
};

}  // namespace

LinearLoss LinearLoss::of_link(std::optional<Link> link, Values y, Values units, double curvature) {
  const auto gradient = [=](size_t first_row, std::span<const double> scores,
                            std::span<double> out) {
    const size_t width = units.size();
    if (link) apply_link(*link, 1.0, scores.data(), scores.size() / width, width, 1, out.data());
    const double *const predictions = link ? out.data() : scores.data(), *const truth =
                                                                             &y[first_row * width];
    for_each_place(out.size(), width, [=, unit = units.data()](size_t i, size_t, size_t k) {
      out[i] = (predictions[i] - truth[i]) / unit[k];
    });
  };
  return {gradient, curvature, !link, link == Link::softmax, true};
}

std::vector<Values> fit_linear_model(const LinearSample& sample, std::span<const double> penalties,
                                     int n_threads) {
  Descent descent(sample, n_threads);
  std::vector<Values> tables;
  for (double penalty : penalties) tables.push_back(descent.fit(penalty));
  return tables;
}

}  // namespace woodlot
