#include "ensemble/tree_plan.hpp"

#include "tree/row_stats.hpp"

namespace woodlot {
namespace {

// Below this, exact sums cost little and the tree is the exact one.
constexpr int64_t kFewestQuantizedRows = 20'000;
// The chances are set from about this many rows, which gives the share to within a few percent.
constexpr int64_t kPilotRows = 4096;
// √λ, as a share of the typical residual for each unit of weight.
constexpr double kWeightShare = 0.5;
constexpr double kPilotScale = 0x1p32;
constexpr int kLimitSteps = 3;

// Takes the largest residual and weight. Where they are too near zero to go by, every row is drawn.
GradientDraw plan_draw(double residual, double weight, GradientSample sample,
                       const Communicator& communicator) {
  if (!(std::min(residual, weight) > 1e-20 && std::max(residual, weight) < 1e20)) return {};
  int64_t totals[] = {std::ssize(sample.pilot), 0, 0};
  for (const PilotRow& row : sample.pilot) {
    totals[1] += nearest(row.residual / residual * kPilotScale);
    totals[2] += nearest(row.weight / weight * kPilotScale);
  }
  communicator.sum(totals);
  if (totals[1] == 0 || totals[2] == 0) return {};
  GradientDraw draw{
      static_cast<float>(1 / residual),
      static_cast<float>(kWeightShare * double(totals[1]) / double(totals[2]) / weight)};

  // Each step shares out among the rows below the limit what those above it leave of the sample.
  const double n_wanted = sample.share * double(totals[0]);
  double limit = kInfinity;
  for (int step = 0; step < kLimitSteps; ++step) {
    int64_t sums[2] = {};
    for (const PilotRow& row : sample.pilot) {
      const double g = row.residual * draw.residual_unit, h = row.weight * draw.weight_unit;
      const double size = std::sqrt(g * g + h * h);
      sums[0] += size >= limit;
      sums[1] += size >= limit ? 0 : nearest(std::min(size, 0x1p18) * kPilotScale);
    }
    communicator.sum(sums);
    if (double(sums[0]) >= n_wanted || sums[1] == 0) break;
    limit = double(sums[1]) / kPilotScale / (n_wanted - double(sums[0]));
  }
  draw.limit = limit < 1e10 ? static_cast<float>(limit) : 0.0f;
  return draw;
}

// Takes bounds on a row's residual and weight, each times its factor.
TermScales plan_scales(double residual, double weight, int n_outputs, bool are_alike, Key key,
                       int64_t total_rows) {
  SumLayout layout(n_outputs > 1 ? SumShape::vector : SumShape::pair, n_outputs, total_rows);
  // The quantized scales are float32, which must hold them.
  const bool quantized = n_outputs == 1 && total_rows >= kFewestQuantizedRows && are_alike &&
                         std::min(residual, weight) > 1e-25;
  const int weight_bits = std::max(1, layout.weight_bits() - layout.count_bits);
  const double value_scale =
      scale_for(residual, quantized ? QuantizedPair::kTermBits : term_bits(total_rows));
  const double weight_scale =
      scale_for(weight, quantized ? std::min(QuantizedPair::kTermBits, weight_bits) : weight_bits);
  layout.value_unit = 1 / value_scale;
  layout.weight_unit = 1 / weight_scale;
  return {layout, quantized, value_scale, weight_scale, child_key(key, Stream::rounding)};
}

}  // namespace

std::vector<Row> pilot_rows(const RowSample& sample, size_t n_rows,
                            const Communicator& communicator) {
  const int64_t stretch = std::max<int64_t>(1, communicator.total_rows / kPilotRows);
  const int64_t first = communicator.first_row, end = first + int64_t(n_rows);
  std::vector<Row> rows;
  for (int64_t start = first / stretch * stretch; start < end; start += stretch) {
    const size_t row = start + below(child_key(sample.key, start), stretch) - first;
    if (row < n_rows && sample.has(row)) rows.push_back(Row(row));
  }
  return rows;
}

TreePlan plan_tree(const TreeGradients& gradients, int first_output, const FoldMeasures& measures,
                   GradientSample sample, Key key, const Communicator& communicator) {
  const auto largest = [&](std::span<const float> by_output) {
    return std::ranges::max(by_output.subspan(first_output, gradients.n_outputs));
  };
  double residual = largest(measures.largest_residuals());
  double weight = gradients.by_hessian ? largest(measures.largest_hessians())
                                       : static_cast<float>(gradients.weights.largest());
  GradientDraw draw;
  if (sample.share < 1) {
    draw = plan_draw(residual, weight, sample, communicator);
    // These bound a drawn row's terms times its factor, unless that is 1.
    residual = std::max(residual, 1.001 * draw.limit / draw.residual_unit);
    weight = std::max(weight, 1.001 * draw.limit / draw.weight_unit);
  }
  return {draw, plan_scales(residual, weight, gradients.n_outputs, measures.residuals_are_alike(),
                            key, communicator.total_rows)};
}

}  // namespace woodlot
