// The boosting back end that trains on an NVIDIA GPU. It gives the CPU's model, bit for bit.
#pragma once

#include <memory>

#include "cpu/data/dataset.hpp"
#include "cuda/device.hpp"
#include "ensemble/boosting_backend.hpp"
#include "objective/objective.hpp"

namespace woodlot::cuda {

// The device must outlive the back end.
std::unique_ptr<BoostingBackend> cuda_boosting(Device& device, const Dataset& data,
                                               TreeSettings tree_settings, Objective objective,
                                               BoostingSettings settings);

}  // namespace woodlot::cuda
