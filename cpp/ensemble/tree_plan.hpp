// How one boosted tree draws its rows and scales their terms. It follows from the gradients' sizes.
#pragma once

#include "common/communicator.hpp"
#include "ensemble/fold_measures.hpp"
#include "tree/row_sample.hpp"

namespace woodlot {

struct TreePlan {
  GradientDraw draw;
  TermScales scales;
};

// A sample by gradient, of about this share of the training rows.
struct GradientSample {
  double share = 1.0;
  std::span<const PilotRow> pilot = {};  // this worker's rows that `pilot_rows` lists
};

// Lists this worker's training rows among a random one of each equal stretch of the whole table.
std::vector<Row> pilot_rows(const RowSample& sample, size_t n_rows,
                            const Communicator& communicator);

// Plans the tree that has this key. The `gradients` themselves are not read.
TreePlan plan_tree(const TreeGradients& gradients, int first_output, const FoldMeasures& measures,
                   GradientSample sample, Key key, const Communicator& communicator);

}  // namespace woodlot
