#include "cpu/data/feature_groups.hpp"

#include <array>
#include <cstring>
#include <numeric>
#include <ranges>

#include "cpu/runtime/simd.hpp"
#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {
namespace {

// What a listed cell costs beside a dense one, and what a row's list costs before its first cell.
constexpr double kEntryCost = 2.0, kListCost = 6.0;
// A 16-bit feature's many cells miss the cache more often.
constexpr double kWideCost = 3.0;

// Every node takes a bundle's cells apart again, which only this many rows for each repay.
constexpr size_t kRowsPerJointCell = 160;

// Finds the default bin in a sample, as only speed depends on it. A vote finds any with over half.
DefaultBin find_default_bin(const BinColumn& column, size_t n_rows) {
  const size_t step = n_rows / 512 | 1;
  return column.visit([&](auto* bins) {
    int leader = 0, lead = 0, others = 0, seen = 0;
    for (size_t row = 0; row < n_rows; row += step) {
      leader = lead == 0 ? bins[row] : leader;
      lead += bins[row] == leader ? 1 : -1;
    }
    for (size_t row = 0; row < n_rows; row += step, ++seen) others += bins[row] != leader;
    return DefaultBin{leader, seen == 0 ? 1.0 : double(others) / seen};
  });
}

bool has_missing_values(const BinColumn& column, size_t n_rows) {
  if (!column.wide) return std::memchr(column.data, 0, n_rows) != nullptr;
  return column.visit(
      [=](auto* bins) { return std::find(bins, bins + n_rows, 0) < bins + n_rows; });
}

}  // namespace

FeatureGroups::FeatureGroups(std::span<const Binning> binnings, std::span<const BinColumn> columns,
                             size_t n_rows, int n_threads)
    : binnings_(binnings),
      columns_(columns),
      n_rows_(n_rows),
      in_group_(columns.begin(), columns.end()),
      defaults_(columns.size()) {
  std::vector<int> lowest_bins(columns.size());
  parallel_for(columns.size(), n_threads, [&](size_t feature, int) {
    defaults_[feature] = find_default_bin(columns[feature], n_rows);
    const bool has_missing = has_missing_values(columns[feature], n_rows);
    const int n_bins = binnings[feature].n_bins;
    lowest_bins[feature] = n_bins > 1 && n_bins <= 129 && !has_missing;
    if (has_missing || binnings[feature].categorical) add_atomically(n_unordered_, 1);
  });
  for (const DefaultBin usual : defaults_)
    share_summed_ += (usual.is_common() ? usual.others : 1.0) / double(defaults_.size());
  plan(lowest_bins);
  list_units();
  for (FeatureGroup& group : groups_) {
    copy_dense(group, n_threads);
    if (!group.sparse.empty()) list_sparse(group, n_threads);
  }
}

void FeatureGroups::plan(std::span<const int> lowest_bins) {
  const int most_codes = static_cast<int>(std::clamp<size_t>(n_rows_ / kRowsPerJointCell, 2, 256));
  const auto digit_of = [&](int feature) {
    return Bundle::Digit{feature, lowest_bins[feature],
                         binnings_[feature].n_bins - lowest_bins[feature]};
  };
  const auto saving = [&](int feature) {
    if (size_t(binnings_[feature].n_bins) > FeatureGroup::kMostCells) return 0.0;
    const double share_of_byte =
        double(bits_for(digit_of(feature).n_bins - 1)) / bits_for(most_codes - 1);
    return std::max(
        0.0, (share_of_byte > 0.5 ? 1.0 : share_of_byte) - kEntryCost * defaults_[feature].others);
  };
  double all_savings = 0.0;
  size_t n_cells = 0;
  for (int feature = 0; feature < std::ssize(columns_); ++feature) {
    all_savings += saving(feature);
    n_cells += binnings_[feature].n_bins;
  }
  const bool lists_pay =
      all_savings > 2 * kListCost * double(n_cells / FeatureGroup::kMostCells + 1);

  size_t first_cell = 0;
  for (int feature = 0; feature < std::ssize(columns_); ++feature) {
    const bool sparse = lists_pay && saving(feature) > 0;
    const size_t n_bins = binnings_[feature].n_bins;
    const size_t bytes = sparse ? 0 : columns_[feature].wide ? 2 : 1;
    if (groups_.empty() || groups_.back().stride + bytes > FeatureGroup::kMostBytes ||
        groups_.back().n_cells + n_bins > FeatureGroup::kMostCells) {
      groups_.emplace_back().first_feature = feature;
      groups_.back().first_cell = first_cell;
      row_cost_ += lists_pay ? 3 + kListCost : 3;
    }
    FeatureGroup& group = groups_.back();
    group.end_feature = feature + 1;
    group.n_cells += n_bins;
    first_cell += n_bins;
    if (sparse) {
      group.sparse.push_back(feature);
      row_cost_ += kEntryCost * defaults_[feature].others;
    } else if (columns_[feature].wide) {
      group.features16.push_back(feature);
    } else {
      const Bundle::Digit digit = digit_of(feature);
      const auto has_room = [&](const Bundle& bundle) {
        return bundle.n_codes * digit.n_bins <= most_codes;
      };
      const auto found = std::ranges::find_if(group.bundles, has_room);
      Bundle& bundle = found == group.bundles.end() ? group.bundles.emplace_back() : *found;
      bundle.digits.push_back(digit);
      bundle.n_codes *= digit.n_bins;
    }
    group.stride = 2 * group.features16.size() + group.bundles.size();
  }
  for (const FeatureGroup& group : groups_) {
    row_cost_ += double(group.features16.size() + group.bundles.size());
    for (const Bundle& bundle : group.bundles)
      n_joint_cells_ += bundle.is_joint() ? bundle.n_codes : 0;
  }
}

void FeatureGroups::list_units() {
  const auto add_unit = [&](const auto& features, double row_cost) {
    Unit next = units_.back();
    for (int feature : features) {
      features_by_unit_.push_back(feature);
      next.n_cells += binnings_[feature].n_bins;
    }
    next.first_feature = features_by_unit_.size();
    next.row_cost += row_cost;
    units_.push_back(next);
  };
  for (const FeatureGroup& group : groups_) {
    group_starts_.push_back(n_units());
    for (int feature : group.features16) add_unit(std::array{feature}, kWideCost);
    for (const Bundle& bundle : group.bundles)
      add_unit(std::views::transform(bundle.digits, &Bundle::Digit::feature), 1.0);
    double list_cost = kListCost;
    for (int feature : group.sparse) list_cost += kEntryCost * defaults_[feature].others;
    if (!group.sparse.empty()) add_unit(group.sparse, list_cost);
    ++units_.back().group;
  }
  group_starts_.push_back(n_units());
}

size_t FeatureGroups::first_unit(size_t piece, size_t n_pieces, double cell_cost) const {
  if (piece == 0 || piece == n_pieces) return piece == 0 ? 0 : n_units();
  const auto cost_before = [=](const Unit& unit) {
    return unit.row_cost + cell_cost * double(unit.n_cells);
  };
  const double wanted = cost_before(units_.back()) * double(piece) / double(n_pieces);
  const auto after = std::ranges::lower_bound(units_, wanted, {}, cost_before);
  const bool is_nearer = cost_before(*after) - wanted < wanted - cost_before(after[-1]);
  return after - units_.begin() - !is_nearer;
}

GroupSlice FeatureGroups::slice(size_t first, size_t end) const {
  const FeatureGroup& group = groups_[units_[first].group];
  const size_t start = group_starts_[units_[first].group];
  const size_t n_wide = group.features16.size(), n_dense = n_wide + group.bundles.size();
  const auto wide = [&](size_t unit) { return std::min(unit - start, n_wide); };
  const auto bundle = [&](size_t unit) { return std::min(unit - start, n_dense) - wide(unit); };
  const int* const features = features_by_unit_.data();
  return {group,
          wide(first),
          wide(end),
          bundle(first),
          bundle(end),
          end - start > n_dense,
          {features + units_[first].first_feature, features + units_[end].first_feature}};
}

void FeatureGroups::copy_dense(FeatureGroup& group, int n_threads) {
  constexpr size_t kRun = 512;
  if (group.stride == 0) return;
  const size_t stride = group.stride = std::bit_ceil(group.stride);
  group.rows.reserve(n_rows_ * stride + FeatureGroup::kMostBytes);
  uint8_t* const first_bundle = group.rows.data() + 2 * group.features16.size();
  for (size_t i = 0; i < group.features16.size(); ++i) {
    in_group_[group.features16[i]] = {group.rows.data() + 2 * i, stride / 2, true};
  }
  for (size_t i = 0; i < group.bundles.size(); ++i) {
    if (!group.bundles[i].is_joint())
      in_group_[group.bundles[i].digits[0].feature] = {first_bundle + i, stride, false};
  }
  const auto copy_run = [&, stride](size_t begin, size_t n) {
    for (int feature : group.features16) {
      const uint16_t* const from =
          reinterpret_cast<const uint16_t*>(columns_[feature].data) + begin;
      uint8_t* const to = in_group_[feature].data + begin * stride;
      for (size_t i = 0; i < n; ++i) std::memcpy(to + i * stride, from + i, 2);
    }
    uint8_t* to = first_bundle + begin * stride;
    for (const Bundle& bundle : group.bundles) {
      uint8_t codes[kRun] = {}, unit = 1;
      for (const auto [feature, lowest_bin, n_bins] : bundle.digits) {
        const uint8_t* const bins = columns_[feature].data + begin;
        const uint8_t lowest = bundle.is_joint() ? lowest_bin : 0;
        for (size_t i = 0; i < n; ++i) codes[i] += (bins[i] - lowest) * unit;
        unit *= n_bins;
      }
      for (size_t i = 0; i < n; ++i) to[i * stride] = codes[i];
      ++to;
    }
  };
  parallel_blocks(n_rows_, 8 * kRun, n_threads, [&](size_t start, size_t end, int) {
    for (size_t begin = start; begin < end; begin += kRun)
      copy_run(begin, std::min(kRun, end - begin));
  });
}

void FeatureGroups::list_sparse(FeatureGroup& group, int n_threads) {
  constexpr size_t kRows = 1024;
  group.entry_start.reserve(n_rows_ + 1);
  size_t* const start = group.entry_start.data();
  std::vector<size_t> block_start((n_rows_ + kRows - 1) / kRows + 1);
  parallel_blocks(n_rows_, kRows, n_threads, [&](size_t begin, size_t end, int) {
    uint16_t counts[kRows] = {};
    vectorised([&, begin, n = end - begin] {
      for (int feature : group.sparse) {
        columns_[feature].visit([&, default_bin = defaults_[feature].bin](auto* bins) {
          for (size_t i = 0; i < n; ++i) counts[i] += bins[begin + i] != default_bin;
        });
      }
    });
    std::exclusive_scan(counts, counts + (end - begin), start + begin, size_t{0});
    block_start[begin / kRows + 1] = start[end - 1] + counts[end - begin - 1];
  });
  std::partial_sum(block_start.begin(), block_start.end(), block_start.begin());
  start[n_rows_] = block_start.back();
  group.entries.reserve(block_start.back());

  parallel_blocks(n_rows_, kRows, n_threads, [&](size_t begin, size_t end, int) {
    uint16_t* next[kRows];
    for (size_t row = begin; row < end; ++row) {
      next[row - begin] = group.entries.data() + (start[row] += block_start[begin / kRows]);
    }
    size_t first = 0;
    int before = group.first_feature;
    for (int feature : group.sparse) {
      for (; before < feature; ++before) first += binnings_[before].n_bins;
      columns_[feature].visit([&, default_bin = defaults_[feature].bin](auto* bins) {
        for (size_t row = begin; row < end; ++row) {
          if (bins[row] != default_bin)
            *next[row - begin]++ = static_cast<uint16_t>(first + bins[row]);
        }
      });
    }
  });
}

}  // namespace woodlot
