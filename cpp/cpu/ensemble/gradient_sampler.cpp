#include "cpu/ensemble/gradient_sampler.hpp"

#include "cpu/runtime/simd.hpp"
#include "tree/row_stats.hpp"

namespace woodlot {
namespace {

// The chances are set from about this many rows, which gives the share to within a few percent.
constexpr int64_t kPilotRows = 4096;
// √λ, as a share of the typical residual for each unit of weight.
constexpr double kWeightShare = 0.5;
constexpr double kPilotScale = 0x1p32;
constexpr int kLimitSteps = 3;

}  // namespace

double TreeGradients::largest_residual() const {
  return std::ranges::max(fold.largest_residuals().subspan(first_output, n_outputs));
}

double TreeGradients::largest_weight() const {
  if (!by_hessian) return static_cast<float>(fold.weights().largest());
  return std::ranges::max(fold.largest_hessians().subspan(first_output, n_outputs));
}

void TreeGradients::read_weights(size_t begin, size_t n, float* weights) const {
  vectorised([=, this] {
    if (by_hessian && n_outputs == 1) {
      std::copy_n(fold.hessians(first_output) + begin, n, weights);
    } else if (by_hessian) {
      double sums[RowStats::kMostRows];
      std::fill_n(sums, n, 0.0);
      for (int k = 0; k < n_outputs; ++k) {
        const float* const hessians = fold.hessians(first_output + k) + begin;
        for (size_t i = 0; i < n; ++i) sums[i] += hessians[i];
      }
      for (size_t i = 0; i < n; ++i) weights[i] = static_cast<float>(sums[i] / n_outputs);
    } else if (const double* given = fold.weights().data()) {
      std::copy_n(given + begin, n, weights);
    } else {
      std::fill_n(weights, n, 1.0f);
    }
  });
}

// Reads the training rows among a random one of each equal stretch of the whole table.
std::vector<GradientSampler::PilotRow> GradientSampler::read_pilot_rows() const {
  const Dataset& data = gradients_.fold.data();
  const int64_t stretch = std::max<int64_t>(1, data.communicator.total_rows / kPilotRows);
  const int64_t first = data.communicator.first_row, end = first + int64_t(data.n_rows());
  std::vector<PilotRow> pilot;
  for (int64_t start = first / stretch * stretch; start < end; start += stretch) {
    const size_t row = start + below(child_key(dice_.key, start), stretch) - first;
    if (row >= data.n_rows() || gradients_.fold.role(row) != Role::training) continue;
    double squares = 0.0;
    for (int k = 0; k < gradients_.n_outputs; ++k) {
      squares += double{gradients_.residuals(k)[row]} * gradients_.residuals(k)[row];
    }
    float weight;
    gradients_.read_weights(row, 1, &weight);
    pilot.push_back({std::sqrt(squares), weight});
  }
  return pilot;
}

// Where the gradients are too near zero to go by, the limit stays 0 and every row is drawn.
GradientSampler::GradientSampler(TreeGradients gradients, double share, const RowSample& dice)
    : gradients_(gradients), dice_(dice) {
  const double residual = gradients.largest_residual(), weight = gradients.largest_weight();
  if (!(std::min(residual, weight) > 1e-20 && std::max(residual, weight) < 1e20)) return;
  const Communicator& communicator = gradients.fold.data().communicator;
  const std::vector<PilotRow> pilot = read_pilot_rows();
  int64_t totals[] = {std::ssize(pilot), 0, 0};
  for (const PilotRow& row : pilot) {
    totals[1] += nearest(row.residual / residual * kPilotScale);
    totals[2] += nearest(row.weight / weight * kPilotScale);
  }
  communicator.sum(totals);
  if (totals[1] == 0 || totals[2] == 0) return;
  residual_unit_ = static_cast<float>(1 / residual);
  weight_unit_ = static_cast<float>(kWeightShare * double(totals[1]) / double(totals[2]) / weight);

  // Each step shares out among the rows below the limit what those above it leave of the sample.
  const double n_wanted = share * double(totals[0]);
  double limit = kInfinity;
  for (int step = 0; step < kLimitSteps; ++step) {
    int64_t sums[2] = {};
    for (const PilotRow& row : pilot) {
      const double g = row.residual * residual_unit_, h = row.weight * weight_unit_;
      const double size = std::sqrt(g * g + h * h);
      sums[0] += size >= limit;
      sums[1] += size >= limit ? 0 : nearest(std::min(size, 0x1p18) * kPilotScale);
    }
    communicator.sum(sums);
    if (double(sums[0]) >= n_wanted || sums[1] == 0) break;
    limit = double(sums[1]) / kPilotScale / (n_wanted - double(sums[0]));
  }
  limit_ = limit < 1e10 ? static_cast<float>(limit) : 0.0f;
}

void GradientSampler::draw(size_t begin, size_t n, const float* weights, uint8_t* in,
                           float* factors) const {
  if (limit_ == 0) return static_cast<void>(std::fill_n(factors, n, 1.0f));
  vectorised([=, self = *this] {
    float squares[RowStats::kMostRows];
    uint32_t units[RowStats::kMostRows];
    for (size_t i = 0; i < n; ++i) {
      squares[i] = (weights[i] * self.weight_unit_) * (weights[i] * self.weight_unit_);
      units[i] = static_cast<uint32_t>(self.dice_.first_row + begin + i);
    }
    if (self.dice_.units != nullptr) std::copy_n(self.dice_.units + begin, n, units);
    for (int k = 0; k < self.gradients_.n_outputs; ++k) {
      const float* const residuals = self.gradients_.residuals(k) + begin;
      for (size_t i = 0; i < n; ++i) {
        squares[i] += (residuals[i] * self.residual_unit_) * (residuals[i] * self.residual_unit_);
      }
    }
    uint8_t* __restrict const marks = in;
    float* __restrict const out = factors;
    for (size_t i = 0; i < n; ++i) {
      const float size = std::sqrt(squares[i]), factor = self.limit_ / size;
      const float chance = float(int32_t(row_bits(self.dice_.key, units[i]) >> 8) + 1) * 0x1p-24f;
      const bool is_drawn = chance * self.limit_ <= size;
      marks[i] &= is_drawn;
      out[i] = (is_drawn & (factor > 1.0f)) ? factor : 1.0f;
    }
  });
}

}  // namespace woodlot
