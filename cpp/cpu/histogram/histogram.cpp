#include "cpu/histogram/histogram.hpp"

#include <array>

#include "cpu/histogram/stats_rows.hpp"
#include "cpu/runtime/simd.hpp"
#include "platform/compiler.hpp"

namespace woodlot {
namespace {

constexpr size_t kAhead = 24;  // rows fetched before they are needed

// A bundle's room for cells. It is over 256, so that the bundles' first cells share no cache set.
constexpr size_t kBundleCells = 264;

// A slice, and where its features have their cells.
struct GroupCells : GroupSlice {
  const BinMatrix& matrix;
  int64_t *cells, *bundle_cells;
  size_t width;

  int64_t* of_feature(int feature) const {
    return cells + (matrix.first_cell(feature) - group.first_cell) * width;
  }
  int64_t* of_bundle(size_t i) const { return bundle_cells + i * kBundleCells * width; }

  std::span<const Bundle> bundles() const {
    return std::span(group.bundles).subspan(first_bundle, end_bundle - first_bundle);
  }
  size_t first_bundles_byte() const { return 2 * group.features16.size() + first_bundle; }
};

// Calls add(stats, bytes) for each row, with the row's bytes in the feature group.
template <class StatsRow, class Add>
void for_each_dense_row(const FeatureGroup& group, std::span<const Row> rows, const int64_t* table,
                        const SumLayout layout, Add add) {
  const size_t stride = group.stride, row_width = StatsRow::row_width(layout);
  const uint8_t* const bytes = group.rows.data();
  for (size_t i = 0; i < std::min(kAhead, rows.size()); ++i) {
    prefetch(bytes + rows[i] * stride);
    prefetch(table + rows[i] * row_width);
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kAhead < rows.size()) {
      prefetch(bytes + rows[i + kAhead] * stride);
      prefetch(table + rows[i + kAhead] * row_width);
    }
    add(StatsRow(table, rows[i], layout), bytes + rows[i] * stride);
  }
}

template <class StatsRow>
void add_wide(GroupCells to, std::span<const Row> rows, const int64_t* table,
              const SumLayout layout) {
  int64_t* bases[FeatureGroup::kMostBytes];
  const size_t n = to.end_wide - to.first_wide, skipped = 2 * to.first_wide;
  for (size_t j = 0; j < n; ++j) bases[j] = to.of_feature(to.group.features16[to.first_wide + j]);
  for_each_dense_row<StatsRow>(to.group, rows, table, layout,
                               [&](StatsRow stats, const uint8_t* bytes) {
                                 for (size_t j = 0; j < n; ++j) {
                                   uint16_t bin;
                                   std::memcpy(&bin, bytes + skipped + 2 * j, sizeof bin);
                                   stats.add_to(bases[j] + bin * StatsRow::width(layout));
                                 }
                               });
}

// A lone feature's rows go straight to its own cells.
template <class StatsRow>
void add_bundles(GroupCells to, std::span<const Row> rows, const int64_t* table,
                 const SumLayout layout) {
  int64_t* bases[FeatureGroup::kMostBytes];
  const size_t n = to.bundles().size(), skipped = to.first_bundles_byte();
  for (size_t j = 0; j < n; ++j) {
    const Bundle& bundle = to.bundles()[j];
    bases[j] = bundle.is_joint() ? to.of_bundle(j) : to.of_feature(bundle.digits[0].feature);
  }
  const size_t width = StatsRow::width(layout);
  const auto add_row = [&](StatsRow stats, const uint8_t* bytes) {
    const auto add_to_all = [&](auto add) {
#pragma GCC unroll 32
      for (size_t j = 0; j < FeatureGroup::kMostBytes; ++j) {
        if (j == n) break;
        add(bases[j] + bytes[skipped + j] * width);
      }
    };
    if constexpr (std::is_same_v<StatsRow, VectorRow>) {
      // Some of the row's lanes stay in a register while all the bundles get them.
      size_t lane = 0;
      for (; lane + 8 <= width; lane += 8) {
        const Int64x8 terms = *reinterpret_cast<const Int64x8*>(stats.stats + lane);
        add_to_all([&](int64_t* cell) { *reinterpret_cast<Int64x8*>(cell + lane) += terms; });
      }
      if (lane == width) return;
      const Int64x4 terms = *reinterpret_cast<const Int64x4*>(stats.stats + lane);
      add_to_all([&](int64_t* cell) { *reinterpret_cast<Int64x4*>(cell + lane) += terms; });
    } else {
      add_to_all([&](int64_t* cell) { stats.add_to(cell); });
    }
  };
  for_each_dense_row<StatsRow>(to.group, rows, table, layout, add_row);
}

// More bundles than this are added in two passes, so that each pass's cells fit the first cache.
constexpr size_t kMostBundlesAPass = FeatureGroup::kMostBytes / 2;
constexpr size_t kQuantizedChunk = QuantizedPair::kMostRows / 4;

// Each bundle's cells are at a fixed place, so a cell costs one load, one add and one store.
template <size_t kBundles>
void add_to_bundles(QuantizedRow stats, const uint8_t* bytes, int64_t* cells) {
  static_assert(std::endian::native == std::endian::little);
  uint32_t words[(kBundles + 3) / 4];
  std::memcpy(words, bytes, sizeof words);
#pragma GCC unroll 16
  for (size_t j = 0; j < kBundles; ++j)
    stats.add_to(cells + j * kBundleCells + (words[j / 4] >> j % 4 * 8 & 255));
}

template <size_t kBundles>
[[gnu::flatten]] void add_quantized_bundles(GroupCells to, std::span<const Row> rows,
                                            const int64_t* table) {
  constexpr size_t kLater = kBundles > kMostBundlesAPass ? kBundles / 2 : 0;
  constexpr size_t kFirst = kBundles - kLater;
  // The first pass lays what the second needs side by side.
  struct Rest {
    int64_t stats;
    uint8_t bytes[kMostBundlesAPass];
  };
  Rest rests[kLater > 0 ? kQuantizedChunk : 1], *end = rests;
  int64_t* const cells = to.bundle_cells;
  const auto add = [&, skipped = to.first_bundles_byte()](QuantizedRow row, const uint8_t* bytes) {
    if constexpr (kLater > 0) {
      end->stats = row.stats;
      std::memcpy(end++->bytes, bytes + skipped + kFirst, kMostBundlesAPass);
    }
    add_to_bundles<kFirst>(row, bytes + skipped, cells);
  };
  for_each_dense_row<QuantizedRow>(to.group, rows, table, {}, add);
  if constexpr (kLater > 0) {
    for (const Rest* rest = rests; rest != end; ++rest) {
      add_to_bundles<kLater>({&rest->stats, 0, {}}, rest->bytes, cells + kFirst * kBundleCells);
    }
  }
}

constexpr auto kQuantizedKernels = []<size_t... kLess>(std::index_sequence<kLess...>) {
  return std::array{&add_quantized_bundles<kLess + 1>...};
}(std::make_index_sequence<FeatureGroup::kMostBytes>());

// Adds n cells to one.
template <class StatsRow>
void add_up(const int64_t* from, size_t n, const SumLayout layout, int64_t* cell) {
  constexpr size_t kLanes = std::is_same_v<StatsRow, VectorRow> ? 4
                            : std::is_same_v<StatsRow, PairRow> ? 2
                                                                : 1;
  const size_t width = StatsRow::width(layout);
  for (size_t lane = 0; lane < width; lane += kLanes) {
    int64_t sums[kLanes] = {};
    for (size_t i = 0; i < n; ++i) {
      for (size_t k = 0; k < kLanes; ++k) sums[k] += from[i * width + lane + k];
    }
    for (size_t k = 0; k < kLanes; ++k) cell[lane + k] += sums[k];
  }
}

// Empties a bundle's cells into its features'. The highest digit's bins are runs of cells, which
// are then laid on one another to leave a bundle of the lower digits.
template <class StatsRow>
void unbundle(GroupCells to, size_t index, const SumLayout layout) {
  const Bundle& bundle = to.bundles()[index];
  int64_t* const joint = to.of_bundle(index);
  const size_t width = StatsRow::width(layout);
  size_t run = bundle.n_codes;
  for (size_t k = bundle.digits.size(); --k > 0;) {
    const Bundle::Digit digit = bundle.digits[k];
    run /= digit.n_bins;
    for (int i = 0; i < digit.n_bins; ++i) {
      const int64_t* const from = joint + i * run * width;
      add_up<StatsRow>(from, run, layout,
                       to.of_feature(digit.feature) + (digit.lowest_bin + i) * width);
      if (i > 0) std::transform(joint, joint + run * width, from, joint, std::plus());
    }
  }
  const Bundle::Digit first = bundle.digits[0];
  int64_t* const lowest = joint + (bundle.is_joint() ? 0 : first.lowest_bin * width);
  std::copy_n(lowest, run * width, to.of_feature(first.feature) + first.lowest_bin * width);
  std::fill_n(lowest, bundle.n_codes * width, 0);
}

template <class StatsRow>
void add_sparse(const FeatureGroup& group, int64_t* cells, std::span<const Row> rows,
                const int64_t* table, const SumLayout layout) {
  const size_t width = StatsRow::width(layout);
  const size_t* const start = group.entry_start.data();
  const uint16_t* const entries = group.entries.data();
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kAhead < rows.size()) {
      prefetch(start + rows[i + kAhead]);
      prefetch(entries + start[rows[i + kAhead / 2]]);
    }
    const StatsRow row_stats(table, rows[i], layout);
    const uint16_t* const end = entries + start[rows[i] + 1];
    for (const uint16_t* entry = entries + start[rows[i]]; entry != end; ++entry) {
      row_stats.add_to(cells + *entry * width);
    }
  }
}

// Gives each sparse feature's default bin what its other bins leave of the total.
template <class StatsRow>
void fill_default_bins(GroupCells to, const int64_t* total, const SumLayout layout) {
  if (!to.has_sparse) return;
  const size_t width = StatsRow::width(layout);
  for (int feature : to.group.sparse) {
    int64_t* const first = to.of_feature(feature);
    int64_t* const cell = first + to.matrix.groups().default_bin(feature).bin * width;
    add_up<StatsRow>(first, to.matrix.binnings()[feature].n_bins, layout, cell);
    std::transform(total, total + width, cell, cell, std::minus());
  }
}

template <class StatsRow>
void add_chunk(GroupCells to, std::span<const Row> rows, const int64_t* table,
               const SumLayout layout, int64_t* total) {
  if (!to.bundles().empty()) {
    if constexpr (std::is_same_v<StatsRow, QuantizedRow>) {
      kQuantizedKernels[to.bundles().size() - 1](to, rows, table);
    } else {
      add_bundles<StatsRow>(to, rows, table, layout);
    }
  }
  if (to.first_wide < to.end_wide) add_wide<StatsRow>(to, rows, table, layout);
  if (!to.has_sparse) return;
  add_sparse<StatsRow>(to.group, to.cells, rows, table, layout);
  for (Row row : rows) StatsRow(table, row, layout).add_to(total);
}

GroupCells cells_of(const HistogramInput& input, const GroupSlice& slice, int64_t* cells,
                    size_t width, HistogramScratch& scratch) {
  const FeatureGroup& group = slice.group;
  const bool has_joint =
      input.table.is_packed() || std::ranges::any_of(group.bundles, &Bundle::is_joint);
  const size_t size = has_joint ? group.bundles.size() * kBundleCells * width : 0;
  if (scratch.n_bundle_cells < size) {
    scratch.bundle_cells.reserve(size);
    std::fill_n(scratch.bundle_cells.data(), scratch.n_bundle_cells = size, 0);
  }
  return {slice, *input.matrix, cells, scratch.bundle_cells.data(), width};
}

// Calls visit(start, n) on stretches that cover the slice's cells, counted from the group's first.
template <class Visitor>
void for_each_stretch(const GroupCells& to, Visitor visit) {
  const FeatureGroup& group = to.group;
  if (std::ssize(to.features) == group.end_feature - group.first_feature) {
    return visit(0, group.n_cells);
  }
  for (int feature : to.features) {
    visit(to.matrix.first_cell(feature) - group.first_cell, to.matrix.binnings()[feature].n_bins);
  }
}

// Empties quantized cells into exact ones.
template <bool kFirst>
void flush_quantized(int64_t* __restrict quantized, size_t n, int count_bits,
                     int64_t* __restrict exact) {
  for (size_t cell = 0; cell < n; ++cell) {
    exact[2 * cell] = (kFirst ? 0 : exact[2 * cell]) + QuantizedPair::value(quantized[cell]);
    exact[2 * cell + 1] =
        (kFirst ? 0 : exact[2 * cell + 1]) + QuantizedPair::packed(quantized[cell], count_bits);
    quantized[cell] = 0;
  }
}

void fill_slice_quantized(const HistogramInput& input, const GroupSlice& slice, NodeShards part,
                          HistogramScratch& scratch, int64_t* cells) {
  const FeatureGroup& group = slice.group;
  const SumLayout layout = input.layout();
  if (scratch.quantized_histogram.size() < group.n_cells)
    scratch.quantized_histogram.resize(group.n_cells);
  int64_t* const quantized = scratch.quantized_histogram.data();
  const int64_t* const table = input.table.data();
  const GroupCells to = cells_of(input, slice, quantized, 1, scratch);
  size_t n_held = 0;
  int64_t total = 0;
  bool first = true;
  const auto flush = [&] {
    vectorised([&] {
      for (size_t i = 0; i < to.bundles().size(); ++i) unbundle<QuantizedRow>(to, i, layout);
      fill_default_bins<QuantizedRow>(to, &total, layout);
      for_each_stretch(to, [&](size_t start, size_t n) {
        first ? flush_quantized<true>(quantized + start, n, layout.count_bits, cells + 2 * start)
              : flush_quantized<false>(quantized + start, n, layout.count_bits, cells + 2 * start);
      });
    });
    first = false;
    n_held = total = 0;
  };
  input.rows.for_each_chunk(part.node, part.first_shard, part.end_shard, kQuantizedChunk,
                            [&](auto rows) {
                              if (n_held + rows.size() > QuantizedPair::kMostRows) flush();
                              n_held += rows.size();
                              add_chunk<QuantizedRow>(to, rows, table, layout, &total);
                            });
  flush();
}

}  // namespace

void fill_slice(const HistogramInput& input, const GroupSlice& slice, NodeShards part,
                HistogramScratch& scratch, int64_t* histogram) {
  const SumLayout layout = input.layout();
  int64_t* const cells = histogram + slice.group.first_cell * layout.width;
  if (input.table.is_packed()) return fill_slice_quantized(input, slice, part, scratch, cells);

  const GroupCells to = cells_of(input, slice, cells, layout.width, scratch);
  for_each_stretch(to, [&](size_t start, size_t n) {
    std::fill_n(cells + start * layout.width, n * layout.width, 0);
  });
  const int64_t* const table = input.table.data();
  std::vector<int64_t> total(slice.has_sparse ? layout.width : 0);
  with_row_type(layout, [&]<class StatsRow>() {
    const auto add = [&](std::span<const Row> rows) {
      vectorised([&] { add_chunk<StatsRow>(to, rows, table, layout, total.data()); });
    };
    input.rows.for_each_chunk(part.node, part.first_shard, part.end_shard,
                              StatsTable::kMostGathered, add);
    vectorised([&] {
      for (size_t i = 0; i < to.bundles().size(); ++i) {
        if (to.bundles()[i].is_joint()) unbundle<StatsRow>(to, i, layout);
      }
      fill_default_bins<StatsRow>(to, total.data(), layout);
    });
  });
}

void fill_columns(const HistogramInput& input, std::span<const int> features, int node,
                  HistogramScratch& scratch, int64_t* cells) {
  const SumLayout layout = input.layout();
  const BinMatrix& matrix = *input.matrix;
  const size_t n_rows = input.rows.count(node);
  int64_t* const gathered = scratch.gathered.data();
  size_t n_cells = 0;
  for (int feature : features) n_cells += matrix.binnings()[feature].n_bins;
  std::fill_n(cells, n_cells * layout.width, 0);
  const auto add = [&](std::span<const Row> rows) {
    input.table.gather(rows, gathered);
    with_row_type(layout, [&]<class StatsRow>() {
      vectorised([&, rows, layout] {
        const size_t width = StatsRow::width(layout);
        int64_t* first = cells;
        for (int feature : features) {
          const BinColumn& column = matrix.column(feature, n_rows);
          column.visit([&, stride = column.stride](const auto* bins) {
            for (size_t i = 0; i < rows.size(); ++i) {
              StatsRow(gathered, i, layout).add_to(first + bins[rows[i] * stride] * width);
            }
          });
          first += matrix.binnings()[feature].n_bins * width;
        }
      });
    });
  };
  input.rows.for_each_chunk(node, 0, input.rows.n_shards(), StatsTable::kMostGathered / 2, add);
}

}  // namespace woodlot
