#include "objective/objective.hpp"

#include <stdexcept>
#include <string>

namespace woodlot {
namespace {

template <size_t kIndex>
AnyLoss find_loss(std::string_view name, std::span<const double> parameters) {
  if constexpr (kIndex == std::variant_size_v<AnyLoss>) {
    throw std::invalid_argument("There is no objective named '" + std::string(name) + "'.");
  } else {
    using Candidate = std::variant_alternative_t<kIndex, AnyLoss>;
    if (name != Candidate::kName) return find_loss<kIndex + 1>(name, parameters);
    typename Candidate::Parameters given{};
    if constexpr (std::is_same_v<decltype(given), ByOutput>) {
      given = {parameters.data(), static_cast<int>(parameters.size())};
    } else if (parameters.size() == given.size()) {
      for (size_t i = 0; i < given.size(); ++i) given[i] = parameters[i];
    } else {
      throw std::invalid_argument("The number of parameters of the objective '" +
                                  std::string(name) + "' is " + std::to_string(given.size()) +
                                  ", not " + std::to_string(parameters.size()) + ".");
    }
    return Candidate(given);
  }
}

}  // namespace

Objective::Objective(std::string_view name, std::vector<double> numbers)
    : parameters(std::make_shared<const std::vector<double>>(std::move(numbers))),
      loss(find_loss<0>(name, *parameters)) {}

}  // namespace woodlot
