// Adding one row's stats to a histogram's cell, for each layout of the sums.
#pragma once

#include <cstring>

#include "platform/compiler.hpp"
#include "tree/sum_layout.hpp"

namespace woodlot {

// Each of these is one row of a list, ready to be added to cells. `width` is a cell's integers, and
// `row_width` a row's.

struct QuantizedRow {
  static size_t width(const SumLayout&) { return 1; }
  static size_t row_width(const SumLayout&) { return 1; }
  QuantizedRow(const int64_t* list, size_t i, const SumLayout&) : stats(list[i]) {}
  void add_to(int64_t* cell) const { *cell += stats; }

  int64_t stats;
};

struct PairRow {
  static size_t width(const SumLayout&) { return 2; }
  static size_t row_width(const SumLayout&) { return 2; }
  PairRow(const int64_t* list, size_t i, const SumLayout&)
      : stats(*reinterpret_cast<const Int64x2*>(list + 2 * i)) {}
  void add_to(int64_t* cell) const { *reinterpret_cast<Int64x2*>(cell) += stats; }
  void clear(int64_t* cell) const { *reinterpret_cast<Int64x2*>(cell) = Int64x2{}; }

  Int64x2 stats;
};

struct ClassRow {
  static size_t width(const SumLayout& layout) { return layout.width; }
  static size_t row_width(const SumLayout&) { return 2; }
  ClassRow(const int64_t* list, size_t i, const SumLayout& layout)
      : label(list[2 * i]),
        packed(list[2 * i + 1]),
        weight(layout.weight(packed)),
        last(layout.n_values) {}
  void add_to(int64_t* cell) const {
    cell[label] += weight;
    cell[last] += packed;
  }
  void clear(int64_t* cell) const { cell[label] = cell[last] = 0; }

  int64_t label, packed, weight, last;
};

struct VectorRow {
  static size_t width(const SumLayout& layout) { return layout.width; }
  static size_t row_width(const SumLayout& layout) { return layout.width; }
  VectorRow(const int64_t* list, size_t i, const SumLayout& layout)
      : stats(list + i * layout.width), size(layout.width) {}
  void add_to(int64_t* cell) const {
    for (size_t lane = 0; lane < size; lane += 4) {
      *reinterpret_cast<Int64x4*>(cell + lane) += *reinterpret_cast<const Int64x4*>(stats + lane);
    }
  }
  void clear(int64_t* cell) const {
    for (size_t lane = 0; lane < size; lane += 4)
      *reinterpret_cast<Int64x4*>(cell + lane) = Int64x4{};
  }

  const int64_t* stats;
  size_t size;
};

// Calls visit<StatsRow>() with the type of this layout's rows.
template <class Visitor>
auto with_row_type(const SumLayout& layout, Visitor visit) {
  if (layout.shape == SumShape::pair) return visit.template operator()<PairRow>();
  if (layout.shape == SumShape::one_class) return visit.template operator()<ClassRow>();
  return visit.template operator()<VectorRow>();
}

}  // namespace woodlot
