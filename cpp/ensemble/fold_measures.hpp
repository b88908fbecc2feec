// What is known of one fold model's losses and gradients after a pass over its rows.
#pragma once

#include "ensemble/gradient_terms.hpp"
#include "objective/objective.hpp"

namespace woodlot {

// The weighted sums of the losses over all workers.
struct Losses {
  double training = 0.0, validation = 0.0;
};

// Each method that takes a `Tally` throws std::overflow_error if a loss or a gradient overflowed.
class FoldMeasures {
 public:
  FoldMeasures(const Objective& objective, int n_outputs, bool custom_gradients,
               double largest_weight, int64_t total_rows);

  // Returns the scale at which the next pass must sum the losses.
  double loss_scale() const { return loss_scale_; }

  // Notes a pass that evaluated the loss. Returns false if its scale was wrong, so that it must be
  // made again.
  bool note_losses(std::span<const int64_t> tally);

  // Notes a pass that set custom gradients.
  void note_custom_gradients(std::span<const int64_t> tally);

  Losses losses() const { return losses_; }

  // Return the largest size of each output's residuals, and of its hessians.
  std::span<const float> largest_residuals() const { return largest_residuals_; }
  std::span<const float> largest_hessians() const { return largest_hessians_; }

  // Tells whether the typical residual is within a few powers of two of the largest, as quantized
  // sums need it to be.
  bool residuals_are_alike() const { return residuals_are_alike_; }

 private:
  bool note_gradients(std::span<const int64_t> tally);

  bool bounded_residuals_, custom_gradients_;
  double largest_weight_;
  int64_t total_rows_;

  std::vector<float> largest_residuals_, largest_hessians_;
  bool residuals_are_alike_ = false;
  double loss_scale_ = 0.0;
  Losses losses_;
};

}  // namespace woodlot
