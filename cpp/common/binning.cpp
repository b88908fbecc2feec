#include "common/binning.hpp"

#include <functional>

namespace woodlot {

namespace {

// Neighbouring values that no edge will part, and the number of rows that hold them.
struct Run {
  double low, high, count;
};

// Joins the runs that are equal as floats, if they differ only by rounding errors or hold at most
// `few_rows`. Other such runs stay apart, since their differences may be all that a feature holds,
// as when it is offset by 1e9.
void join_equal_floats(std::vector<Run>& runs, double few_rows) {
  size_t n_kept = 0;
  for (size_t first = 0, end = 0; first < runs.size(); first = end) {
    Run all{runs[first].low, runs[first].low, 0};
    for (; end < runs.size() && float(runs[end].low) == float(all.low); ++end)
      all.high = runs[end].high, all.count += runs[end].count;
    const auto is_rounding = [&] {
      const bool are_whole = all.low == std::floor(all.low) && all.high == std::floor(all.high);
      return !are_whole && all.high - all.low <= 0x1p-40 * std::abs(all.low);
    };
    if (end - first < runs.size() && (all.count <= few_rows || is_rounding())) {
      runs[n_kept++] = all;
    } else {
      for (size_t run = first; run < end; ++run) runs[n_kept++] = runs[run];
    }
  }
  runs.resize(n_kept);
}

}  // namespace

std::vector<double> without_rounding_errors(std::span<const double> values) {
  std::vector<Run> runs;
  for (double value : values) runs.push_back({value, value, 1});
  join_equal_floats(runs, 0);
  std::vector<double> kept;
  for (const Run& run : runs) kept.push_back(run.low);
  return kept;
}

std::vector<double> quantile_edges(std::span<const double> sorted, int n_bins, bool for_floats,
                                   size_t n_zeros) {
  std::vector<Run> runs;
  runs.reserve(sorted.size() + 1);
  for (double value : sorted) {
    if (runs.empty() || runs.back().low != value) runs.push_back({value, value, 0});
    ++runs.back().count;
  }
  if (n_zeros > 0)
    runs.insert(std::ranges::lower_bound(runs, 0.0, {}, &Run::low), {0.0, 0.0, double(n_zeros)});
  // Two rows, or an eighth of a bin, are too few to need an edge between them.
  if (for_floats)
    join_equal_floats(runs, std::max(2.0, double(sorted.size() + n_zeros) / n_bins / 8));
  const auto count = [&](size_t run) { return runs[run].count; };

  // Setting common values aside lowers the share, which may make others common.
  double light_rows = double(sorted.size() + n_zeros), light_bins = n_bins, share = kInfinity;
  while (light_bins > 1 && light_rows / light_bins < share) {
    share = light_rows / light_bins;
    light_rows = 0, light_bins = n_bins;
    for (size_t run = 0; run < runs.size(); ++run) {
      count(run) > share ? light_bins -= 1 : light_rows += count(run);
    }
  }

  std::vector<double> edges;
  double held = 0;
  for (size_t run = 0; run + 1 < runs.size() && std::ssize(edges) + 1 < n_bins; ++run) {
    const bool common = count(run) > share, before_common = count(run + 1) > share;
    const bool bins_to_spare = runs.size() - run <= n_bins - edges.size();
    if (!common) held += count(run);
    const bool full = held + count(run + 1) / 2 > light_rows / std::max(light_bins, 1.0);
    // A few rows below a common value get a bin only if that leaves enough for the rest. Otherwise
    // they share its bin.
    const bool is_affordable = light_rows - held <= 2 * share * (light_bins - 1);
    if (!(common || bins_to_spare || (before_common ? is_affordable : full))) {
      if (before_common) light_rows -= std::exchange(held, 0);
      continue;
    }
    edges.push_back(
        (for_floats ? midpoint_for_floats : midpoint)(runs[run].high, runs[run + 1].low));
    if (!common) light_rows -= held, light_bins -= 1;
    held = 0;
  }
  return edges;
}

}  // namespace woodlot
