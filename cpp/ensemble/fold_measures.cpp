#include "ensemble/fold_measures.hpp"

#include <stdexcept>

namespace woodlot {

FoldMeasures::FoldMeasures(const Objective& objective, int n_outputs, bool custom_gradients,
                           double largest_weight, int64_t total_rows)
    : bounded_residuals_(objective.has_bounded_residuals()),
      custom_gradients_(custom_gradients),
      largest_weight_(largest_weight),
      total_rows_(total_rows),
      largest_residuals_(n_outputs),
      largest_hessians_(n_outputs) {}

bool FoldMeasures::note_losses(std::span<const int64_t> tally) {
  const double largest_loss = std::bit_cast<double>(tally[Tally::kLargestLoss]);
  if (!std::isfinite(largest_loss) || !(custom_gradients_ || note_gradients(tally))) {
    throw std::overflow_error("Training diverged: the scores overflowed. Lower learning_rate.");
  }
  // Losses are summed at the last round's scale, which seldom proves to be the wrong one. The
  // right one depends on this round alone, and so not on how the scores were reached.
  const double bound = std::ldexp(1.0, std::ilogb(std::max(largest_loss, 1e-250)) | 3);
  const double scale = scale_for(bound, term_bits(total_rows_));
  losses_ = {double(tally[Tally::kTrainingLoss]) / scale,
             double(tally[Tally::kValidationLoss]) / scale};
  return std::exchange(loss_scale_, scale) == scale;
}

void FoldMeasures::note_custom_gradients(std::span<const int64_t> tally) {
  if (!note_gradients(tally)) {
    throw std::overflow_error(
        "A gradient or hessian, times its row's weight, is too large for float32. "
        "Scale the loss down, or lower learning_rate.");
  }
}

// Notes the gradients' sizes. Returns false if one overflowed.
bool FoldMeasures::note_gradients(std::span<const int64_t> tally) {
  const auto n_outputs = static_cast<int>(largest_residuals_.size());
  for (int output = 0; output < n_outputs; ++output) {
    const auto residual = std::bit_cast<float>(uint32_t(tally[Tally::largest_of(output)]));
    const auto hessian = std::bit_cast<float>(uint32_t(tally[Tally::largest_of(output) + 1]));
    if (!std::isfinite(residual) || !std::isfinite(hessian)) return false;
    largest_residuals_[output] = residual;
    largest_hessians_[output] = hessian;
  }
  const float largest = std::ranges::max(largest_residuals_);
  const auto n_rows = double(std::max<int64_t>(tally[Tally::kTrainingRows], 1));
  const auto is_typical = [&](Tally::Place exponents, double count, double size, int within_bits) {
    return size > 0 && double(tally[exponents]) / count - 127 >= std::ilogb(size) - within_bits;
  };
  // A bounded residual that is small belongs to a settled row, so only the weights need be alike.
  // Custom gradients count as bounded for as long as they keep to the objective's bound.
  const bool bounded =
      bounded_residuals_ && (!custom_gradients_ || largest <= float(largest_weight_));
  residuals_are_alike_ =
      bounded ? is_typical(Tally::kWeightExponents, n_rows, largest_weight_, 4)
              : is_typical(Tally::kResidualExponents, n_rows * n_outputs, largest, 9);
  return true;
}

}  // namespace woodlot
