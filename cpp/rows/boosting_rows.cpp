#include "rows/boosting_rows.hpp"

#include "grow/monotone.hpp"
#include "rows/quantiles.hpp"

namespace woodlot {

// The rows that a round's trees are grown on.
struct BoostingRows::Sample {
  const uint8_t* held_out;
  Key key;
  uint32_t first_row, limit;

  bool is_all() const { return held_out == nullptr && limit == UINT32_MAX; }

  bool operator()(Row row) const {
    return (held_out == nullptr || held_out[row] == 0) & (row_bits(key, first_row + row) <= limit);
  }
};

BoostingRows::BoostingRows(const Target& target, const double* weights, TreeSettings tree_settings,
                           BoostingSettings settings, const Peers& peers, int n_threads)
    : target_(target),
      tree_settings_(std::move(tree_settings)),
      settings_(settings),
      builders_(peers, n_threads),
      weights_(weights, target.n_rows, peers, n_threads) {
  const int n_outputs = settings.loss.kind == LossKind::multiclass ? target.n_classes : 1;
  width_ = settings.vector_leaves ? n_outputs : 1;
  trees_per_member_ = n_outputs / width_;
}

void BoostingRows::add_member(const BinnedTable& table, const uint8_t* held_out,
                              std::span<const double> start, Key seed) {
  Residuals& residuals = members_
                             .emplace_back(table, seed,
                                           Residuals(target_, weights_, held_out, settings_.loss,
                                                     width_ > 1, builders_.peers()),
                                           Buffer<uint32_t>(trees_per_member_ * n_rows()))
                             .residuals;
  const size_t n_outputs = residuals.n_outputs(),
               stride = start.size() == n_outputs ? 0 : n_outputs;
  residuals.update(builders_.n_threads(), [&](size_t begin, size_t end) {
    for (size_t output = 0; output < n_outputs; ++output) {
      double* const scores = residuals.scores(static_cast<int>(output));
      for (size_t row = begin; row < end; ++row) scores[row] = start[row * stride + output];
    }
  });
}

uint32_t* BoostingRows::leaves(size_t tree) const {
  return members_.at(tree / trees_per_member_).leaf_of.data() + tree % trees_per_member_ * n_rows();
}

BoostingRows::Sample BoostingRows::sample_of(const Member& member, int64_t round) const {
  return {member.residuals.held_out(),
          child_key(child_key(child_key(member.seed, round), 0), Stream::rows),
          static_cast<uint32_t>(builders_.peers().first_row),
          static_cast<uint32_t>(settings_.subsample * UINT32_MAX)};
}

bool BoostingRows::is_sampled(size_t member, int64_t round, Row row) const {
  return sample_of(members_.at(member), round)(row);
}

std::vector<Tree> BoostingRows::grow(int64_t round) {
  std::vector<Tree> trees(members_.size() * trees_per_member_);
  builders_.share(trees.size(), n_rows(), [&](size_t index, int slot, int n_threads) {
    trees[index] = grow_one(index, round, builders_[slot], n_threads);
  });
  return trees;
}

Tree BoostingRows::grow_one(size_t index, int64_t round, TreeBuilder& builder, int n_threads) {
  const Member& member = members_[index / trees_per_member_];
  const auto output = static_cast<int>(index % trees_per_member_);
  const Key key = child_key(child_key(member.seed, round), output);
  const Sample sample = sample_of(member, round);
  const SlopeTerms terms(member.residuals, output, width_, settings_.newton_gain, weights_, key,
                         builders_.peers());
  builder.place(member.table, builders_.peers(), n_threads);
  const Sapling& sapling = sample.is_all()
                               ? builder.grow(terms, tree_settings_, key, [](Row) { return true; })
                               : builder.grow(terms, tree_settings_, key, sample);
  Tree tree = harvest(member, sapling, builder, output, leaves(index));
  if (settings_.loss.steps_by_quantile()) {
    step_by_quantile(member, sample, builder, leaves(index), n_threads, tree);
  }
  make_monotone(tree, tree_settings_.monotone);
  if (!sample.is_all()) {
    builder.route(tree, [sample](Row row) { return !sample(row); });
    builder.note_leaves(leaves(index));
  }
  return tree;
}

// The leaves' steps come from sums of their own, at full precision whatever the search used.
Tree BoostingRows::harvest(const Member& member, const Sapling& sapling, const TreeBuilder& builder,
                           int output, uint32_t* leaf_of) const {
  const Residuals& residuals = member.residuals;
  const size_t width = width_, stride = residuals.row_stride();
  const int bits = term_bits(builders_.peers().total_rows);
  std::vector<double> scales;
  for (int k = output; k < output + width_; ++k) {
    scales.push_back(scale_for(residuals.largest_residual(k), bits));
    scales.push_back(scale_for(residuals.largest_hessian(k), bits));
  }
  const auto add = [&](size_t leaf, std::span<const Row> rows, int64_t* __restrict sums) {
    const Slope* const slopes = residuals.slopes(output);
    sums[2 * width] += weights_.fixed_sum(rows);
    if (width == 1) {
      const double residual_scale = scales[0], hessian_scale = scales[1];
      int64_t residual = 0, hessian = 0;
      for (Row row : rows) {
        leaf_of[row] = static_cast<uint32_t>(leaf);
        residual += nearest(slopes[row].residual * residual_scale);
        hessian += nearest(slopes[row].hessian * hessian_scale);
      }
      sums[0] += residual, sums[1] += hessian;
      return;
    }
    vectorised([=, scale = scales.data()] {
      for (Row row : rows) {
        leaf_of[row] = static_cast<uint32_t>(leaf);
        for (size_t k = 0; k < width; ++k) {
          sums[2 * k] += nearest(slopes[row * stride + k].residual * scale[2 * k]);
          sums[2 * k + 1] += nearest(slopes[row * stride + k].hessian * scale[2 * k + 1]);
        }
      }
    });
  };
  const std::vector<int64_t> sums = sums_by_leaf(builder, builders_.peers(), 2 * width + 1, add);

  std::vector<double> cover, steps;
  for (const int64_t* leaf = sums.data(); leaf != sums.data() + sums.size();
       leaf += 2 * width + 1) {
    cover.push_back(double(leaf[2 * width]) * weights_.unit());
    for (size_t k = 0; k < 2 * width; k += 2) {
      const double step = newton_step(settings_.loss, double(leaf[k]) / scales[k],
                                      double(leaf[k + 1]) / scales[k + 1] + tree_settings_.l2);
      steps.push_back(std::clamp(step, -settings_.max_step, settings_.max_step));
    }
  }
  Tree tree = sapling.harvest(member.table.binnings(), cover);
  tree.width = width_;
  tree.output = output;
  tree.values = std::move(steps);
  tree.value_row.resize(tree.n_leaves());
  std::iota(tree.value_row.begin(), tree.value_row.end(), 0);
  return tree;
}

void BoostingRows::step_by_quantile(const Member& member, const Sample& sample,
                                    const TreeBuilder& builder, const uint32_t* leaf_of,
                                    int n_threads, Tree& tree) const {
  const Loss& loss = settings_.loss;
  const Peers& peers = builders_.peers();
  const auto error = [y = target_.numbers, scores = member.residuals.scores(0)](size_t row) {
    return y[row] - scores[row];
  };
  tree.values = quantiles(
      n_rows(), tree.n_leaves(), loss.kind == LossKind::quantile ? loss.quantile : 0.5,
      [=](size_t row) { return leaf_of[row]; }, error,
      [&](size_t row) { return sample(static_cast<Row>(row)) ? weights_.fixed(row) : 0; }, peers,
      n_threads);
  if (loss.kind != LossKind::huber) return;

  // From the median, one step of the mean of the errors as limited (Friedman, 2001).
  const auto size = [&](size_t row) { return std::abs(error(row)); };
  double limit = member.residuals.huber_limit();
  if (limit == kInfinity) limit = 2 * peers.max(max_over(n_rows(), n_threads, size));
  const double scale = scale_for(limit * weights_.largest(), term_bits(peers.total_rows));
  const auto add = [&](size_t leaf, std::span<const Row> rows, int64_t* sums) {
    sums[1] += weights_.fixed_sum(rows);
    for (Row row : rows) {
      const double weight = weights_.data() ? weights_.data()[row] : 1.0;
      sums[0] +=
          nearest(std::clamp(error(row) - tree.values[leaf], -limit, limit) * weight * scale);
    }
  };
  const std::vector<int64_t> sums = sums_by_leaf(builder, peers, 2, add);
  for (int leaf = 0; leaf < tree.n_leaves(); ++leaf) {
    if (sums[2 * leaf + 1] == 0) continue;
    tree.values[leaf] +=
        double(sums[2 * leaf]) / scale / (double(sums[2 * leaf + 1]) * weights_.unit());
  }
}

void BoostingRows::revisit(std::span<const Tree* const> trees) {
  builders_.share(trees.size(), n_rows(), [&](size_t index, int slot, int n_threads) {
    TreeBuilder& builder = builders_[slot];
    builder.place(members_[index / trees_per_member_].table, builders_.peers(), n_threads);
    builder.route(*trees[index], [](Row) { return true; });
    builder.note_leaves(leaves(index));
  });
}

void BoostingRows::step(std::span<const Tree* const> trees, double rate) {
  builders_.share(members_.size(), n_rows(), [&](size_t member, int, int n_threads) {
    Residuals& residuals = members_[member].residuals;
    residuals.update(n_threads, [&](size_t begin, size_t end) {
      for (int output = 0; output < residuals.n_outputs(); ++output) {
        const size_t index = member * trees_per_member_ + output / width_, width = width_;
        const double* const steps = trees[index]->values.data() + output % width_;
        const uint32_t* const leaf_of = leaves(index);
        double* const scores = residuals.scores(output);
#pragma GCC unroll 4
        for (size_t row = begin; row < end; ++row)
          scores[row] += rate * steps[leaf_of[row] * width];
      }
    });
  });
}

}  // namespace woodlot
