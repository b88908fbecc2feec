// The boosting back end that trains on the CPU's threads.
#pragma once

#include <memory>

#include "cpu/data/dataset.hpp"
#include "ensemble/boosting_backend.hpp"
#include "objective/objective.hpp"
#include "tree/tree_settings.hpp"

namespace woodlot {

std::unique_ptr<BoostingBackend> cpu_boosting(const Dataset& data, TreeSettings tree_settings,
                                              Objective objective, BoostingSettings settings);

}  // namespace woodlot
