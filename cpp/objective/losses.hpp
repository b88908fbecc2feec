// The list of built-in losses.
#pragma once

#include <variant>

#include "objective/absolute_error.hpp"
#include "objective/binary_log_loss.hpp"
#include "objective/gamma.hpp"
#include "objective/huber.hpp"
#include "objective/multi_label_log_loss.hpp"
#include "objective/multi_quantile.hpp"
#include "objective/multi_squared_error.hpp"
#include "objective/multiclass_log_loss.hpp"
#include "objective/no_loss.hpp"
#include "objective/poisson.hpp"
#include "objective/quantile.hpp"
#include "objective/squared_error.hpp"
#include "objective/tweedie.hpp"

namespace woodlot {

template <Loss... Losses>
using OneOfLosses = std::variant<Losses...>;

using AnyLoss = OneOfLosses<SquaredError, AbsoluteError, QuantileLoss, HuberLoss, PoissonLoss,
                            GammaLoss, TweedieLoss, BinaryLogLoss, MulticlassLogLoss,
                            MultiSquaredError, MultiLabelLogLoss, MultiQuantileLoss, NoLoss>;

}  // namespace woodlot
