#include "cpu/strategy/class_strategy.hpp"
#include "cpu/strategy/mean_strategy.hpp"

namespace woodlot {

std::unique_ptr<ForestStrategy> choose_strategy(const Dataset& data, Criterion criterion,
                                                bool votes) {
  if (data.target.n_classes > 0) return std::make_unique<ClassStrategy>(data, criterion, votes);
  return std::make_unique<MeanStrategy>(data, criterion, /*with_variance=*/!votes);
}

}  // namespace woodlot
