// A penalised linear model on a few smooth shapes of each feature, fitted to a sample of rows.
#pragma once

#include <functional>
#include <optional>

#include "common/binning.hpp"
#include "cpu/predict/link.hpp"

namespace woodlot {

struct LinearLoss {
  // Returns the likelihood that suits a link, or least squares if there is none. Its gradient is
  // the prediction less y, over the raw score's unit. `y` is rows × raw scores.
  static LinearLoss of_link(std::optional<Link> link, std::vector<double> y,
                            std::vector<double> units, double curvature);

  // Writes the unweighted gradient at the scores of some rows, from `first_row` on. Both are rows ×
  // raw scores.
  std::function<void(size_t first_row, std::span<const double> scores, std::span<double> gradient)>
      gradient;
  double curvature = 1.0;  // a typical row's hessian
  bool is_quadratic = false;
  bool couples_outputs = false;
  bool is_by_row = false;  // otherwise, `gradient` takes all rows at once, on the calling thread
};

// Every worker has all the rows of a sample.
struct LinearSample {
  std::vector<const Binning*> binnings;
  std::vector<uint16_t> bins;   // features × rows
  std::vector<double> weights;  // all positive
  std::vector<double> start;    // the raw scores that the model adds to, as rows × raw scores
  const LinearLoss& loss;
};

// Fits the model with each penalty in turn, each time going on from the last fit. Returns a table
// for each penalty, of what each feature's bins add to each raw score.
std::vector<std::vector<double>> fit_linear_model(const LinearSample& sample,
                                                  std::span<const double> penalties, int n_threads);

}  // namespace woodlot
