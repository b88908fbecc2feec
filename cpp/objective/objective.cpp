#include "objective/objective.hpp"

#include <stdexcept>
#include <string>

namespace woodlot {
namespace {

template <size_t kIndex>
Objective find_loss(std::string_view name, std::span<const double> parameters) {
  if constexpr (kIndex == std::variant_size_v<Objective>) {
    throw std::invalid_argument("There is no objective named '" + std::string(name) + "'.");
  } else {
    using Candidate = std::variant_alternative_t<kIndex, Objective>;
    if (name != Candidate::kName) return find_loss<kIndex + 1>(name, parameters);
    typename Candidate::Parameters given{};
    if constexpr (requires { given.resize(0); }) given.resize(parameters.size());
    if (parameters.size() != given.size()) {
      throw std::invalid_argument("The number of parameters of the objective '" +
                                  std::string(name) + "' is " + std::to_string(given.size()) +
                                  ", not " + std::to_string(parameters.size()) + ".");
    }
    for (size_t i = 0; i < given.size(); ++i) given[i] = parameters[i];
    return Candidate(given);
  }
}

}  // namespace

Objective make_objective(std::string_view name, std::span<const double> parameters) {
  return find_loss<0>(name, parameters);
}

}  // namespace woodlot
