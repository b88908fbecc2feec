#include "cpu/histogram.hpp"

#include "cpu/simd.hpp"

namespace woodlot {
namespace {

constexpr size_t kAhead = 24;  // rows fetched before they are needed

// Where each of a panel's dense features has its cells, in the order of a row's bins.
struct Bases {
  Bases(const BinnedTable& table, const Panel& panel, int64_t* cells, size_t width) {
    int64_t** next = of;
    for (const auto* features : {&panel.wide, &panel.narrow}) {
      for (int feature : *features) {
        *next++ = cells + (table.first_cell(feature) - panel.first_cell) * width;
      }
    }
  }

  int64_t* of[Panel::kMostBytes];
};

// If kFull, every feature has 256 cells, so the loop needs no table of where they start.
template <class Term, bool kFull>
void add_dense(const Panel& panel, const Bases& bases, std::span<const Row> rows,
               const int64_t* gathered, const Layout layout) {
  const size_t width = Term::width(layout), stride = panel.stride;
  const size_t n_wide = kFull ? 0 : panel.wide.size(), n_narrow = panel.narrow.size();
  const uint8_t* const table = panel.rows.data();
  int64_t* const* const narrow_bases = bases.of + n_wide;
  int64_t* const first = bases.of[0];
  for (size_t i = 0; i < std::min(kAhead, rows.size()); ++i) {
    __builtin_prefetch(table + rows[i] * stride);
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kAhead < rows.size()) __builtin_prefetch(table + rows[i + kAhead] * stride);
    const Term term(gathered, i, layout);
    const uint8_t* bins = table + rows[i] * stride;
    for (size_t j = 0; j < n_wide; ++j, bins += 2) {
      uint16_t bin;
      std::memcpy(&bin, bins, sizeof bin);
      term.add_to(bases.of[j] + bin * width);
    }
#pragma GCC unroll 32
    for (size_t j = 0; j < Panel::kMostBytes; ++j) {
      if (j == n_narrow) break;
      term.add_to((kFull ? first + j * 256 * width : narrow_bases[j]) + bins[j] * width);
    }
  }
}

template <class Term>
void add_sparse(const Panel& panel, int64_t* cells, std::span<const Row> rows,
                const int64_t* gathered, const Layout layout) {
  const size_t width = Term::width(layout);
  const size_t* const start = panel.entry_start.data();
  const uint16_t* const entries = panel.entries.data();
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kAhead < rows.size()) {
      __builtin_prefetch(start + rows[i + kAhead]);
      __builtin_prefetch(entries + start[rows[i + kAhead / 2]]);
    }
    const Term term(gathered, i, layout);
    const uint16_t* const end = entries + start[rows[i] + 1];
    for (const uint16_t* entry = entries + start[rows[i]]; entry != end; ++entry) {
      term.add_to(cells + *entry * width);
    }
  }
}

// Gives each sparse feature's usual bin what its other bins leave of the total.
template <class Term>
void fill_usual_bins(const BinnedTable& table, const Panel& panel, const int64_t* total,
                     int64_t* cells, const Layout layout) {
  const size_t width = Term::width(layout);
  for (int feature : panel.sparse) {
    int64_t* const first = cells + (table.first_cell(feature) - panel.first_cell) * width;
    const size_t n_bins = table.binnings()[feature].n_bins, usual = table.usual_bin(feature);
    for (size_t lane = 0; lane < width; ++lane) {
      int64_t others = 0;
      for (size_t bin = 0; bin < n_bins; ++bin) others += first[bin * width + lane];
      first[usual * width + lane] += total[lane] - others;
    }
  }
}

template <class Term>
void add_chunk(const Panel& panel, const Bases& bases, std::span<const Row> rows,
               const int64_t* gathered, const Layout layout, int64_t* cells, int64_t* total) {
  if (panel.wide.empty() && panel.sparse.empty() && panel.n_cells == 256 * panel.narrow.size()) {
    add_dense<Term, true>(panel, bases, rows, gathered, layout);
  } else if (panel.stride > 0) {
    add_dense<Term, false>(panel, bases, rows, gathered, layout);
  }
  if (panel.sparse.empty()) return;
  add_sparse<Term>(panel, cells, rows, gathered, layout);
  for (size_t i = 0; i < rows.size(); ++i) Term(gathered, i, layout).add_to(total);
}

// Empties narrow cells into wide ones.
template <bool kFirst>
void widen(int64_t* __restrict narrow, size_t n, int count_bits, int64_t* __restrict wide) {
  for (size_t cell = 0; cell < n; ++cell) {
    wide[2 * cell] = (kFirst ? 0 : wide[2 * cell]) + Narrow::value(narrow[cell]);
    wide[2 * cell + 1] =
        (kFirst ? 0 : wide[2 * cell + 1]) + Narrow::packed(narrow[cell], count_bits);
    narrow[cell] = 0;
  }
}

void fill_panel_narrow(const Workspace& work, const Panel& panel, Part part, Scratch& scratch,
                       int64_t* cells) {
  const Layout layout = work.layout();
  if (scratch.narrow_histogram.size() < panel.n_cells)
    scratch.narrow_histogram.resize(panel.n_cells);
  int64_t* const narrow = scratch.narrow_histogram.data();
  int64_t* const gathered = scratch.gathered.data();
  const Bases bases(*work.table, panel, narrow, 1);
  size_t n_held = 0;
  int64_t total = 0;
  bool first = true;
  const auto flush = [&] {
    vectorised([&] {
      fill_usual_bins<NarrowTerm>(*work.table, panel, &total, narrow, layout);
      first ? widen<true>(narrow, panel.n_cells, layout.count_bits, cells)
            : widen<false>(narrow, panel.n_cells, layout.count_bits, cells);
    });
    first = false;
    n_held = total = 0;
  };
  constexpr size_t kChunk = Narrow::kMostRows / 4;
  work.rows.for_each_chunk(part.node, part.first_shard, part.end_shard, kChunk, [&](auto rows) {
    if (n_held + rows.size() > Narrow::kMostRows) flush();
    n_held += rows.size();
    work.contributions->gather_narrow(rows, gathered);
    vectorised(
        [&] { add_chunk<NarrowTerm>(panel, bases, rows, gathered, layout, narrow, &total); });
  });
  flush();
}

}  // namespace

void sum_rows(const Workspace& work, Part part, Scratch& scratch, int64_t* sums) {
  const Layout layout = work.layout();
  int64_t* const gathered = scratch.gathered.data();
  std::vector<int64_t> total(layout.width);
  const auto add = [&](std::span<const Row> rows) {
    if (work.contributions->narrow) {
      work.contributions->gather_narrow(rows, gathered);
      const int64_t sum = std::reduce(gathered, gathered + rows.size());
      total[0] += Narrow::value(sum);
      total[1] += Narrow::packed(sum, layout.count_bits);
      return;
    }
    work.contributions->gather(rows, gathered);
    with_term(layout, [&]<class Term>() {
      for (size_t i = 0; i < rows.size(); ++i) Term(gathered, i, layout).add_to(total.data());
    });
  };
  work.rows.for_each_chunk(part.node, part.first_shard, part.end_shard, Scratch::kChunk, add);
  std::ranges::copy(total, sums);
}

void fill_panel(const Workspace& work, const Panel& panel, Part part, Scratch& scratch,
                int64_t* histogram) {
  const Layout layout = work.layout();
  int64_t* const cells = histogram + panel.first_cell * layout.width;
  if (work.contributions->narrow) return fill_panel_narrow(work, panel, part, scratch, cells);

  std::fill_n(cells, panel.n_cells * layout.width, 0);
  const Bases bases(*work.table, panel, cells, layout.width);
  int64_t* const gathered = scratch.gathered.data();
  std::vector<int64_t> total(panel.sparse.empty() ? 0 : layout.width);
  with_term(layout, [&]<class Term>() {
    const auto add = [&](std::span<const Row> rows) {
      work.contributions->gather(rows, gathered);
      vectorised(
          [&] { add_chunk<Term>(panel, bases, rows, gathered, layout, cells, total.data()); });
    };
    work.rows.for_each_chunk(part.node, part.first_shard, part.end_shard, Scratch::kChunk / 2, add);
    vectorised([&] { fill_usual_bins<Term>(*work.table, panel, total.data(), cells, layout); });
  });
}

void fill_columns(const Workspace& work, std::span<const int> features, int node, Scratch& scratch,
                  int64_t* cells) {
  const Layout layout = work.layout();
  const BinnedTable& table = *work.table;
  const size_t n_rows = work.rows.count(node);
  int64_t* const gathered = scratch.gathered.data();
  size_t n_cells = 0;
  for (int feature : features) n_cells += table.binnings()[feature].n_bins;
  std::fill_n(cells, n_cells * layout.width, 0);
  const auto add = [&](std::span<const Row> rows) {
    work.contributions->gather(rows, gathered);
    with_term(layout, [&]<class Term>() {
      vectorised([&, rows, layout] {
        const size_t width = Term::width(layout);
        int64_t* first = cells;
        for (int feature : features) {
          const BinColumn& column = table.column(feature, n_rows);
          column.visit([&, stride = column.stride](const auto* bins) {
            for (size_t i = 0; i < rows.size(); ++i) {
              Term(gathered, i, layout).add_to(first + bins[rows[i] * stride] * width);
            }
          });
          first += table.binnings()[feature].n_bins * width;
        }
      });
    });
  };
  work.rows.for_each_chunk(node, 0, work.rows.n_shards(), Scratch::kChunk / 2, add);
}

}  // namespace woodlot
