// A loss that is chosen at run time.
#pragma once

#include <memory>

#include "objective/losses.hpp"

namespace woodlot {

struct Objective {
  // Throws std::invalid_argument for an unknown name, or the wrong number of parameters.
  Objective(std::string_view name, std::vector<double> numbers);

  int n_outputs(TargetShape shape) const {
    return std::visit([=](const auto& chosen) { return chosen.n_outputs(shape); }, loss);
  }
  double damping(int n) const {
    return std::visit([=](const auto& chosen) { return chosen.damping(n); }, loss);
  }
  bool has_bounded_residuals() const {
    return std::visit([](const auto& chosen) { return chosen.kBoundedResiduals; }, loss);
  }

  std::shared_ptr<const std::vector<double>> parameters;
  AnyLoss loss;
};

}  // namespace woodlot
