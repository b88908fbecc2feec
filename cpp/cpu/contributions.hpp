// What each row adds to a tree's sums. This is all that the grower knows of a family.
#pragma once

#include <cstring>
#include <span>

#include "core/peers.hpp"
#include "grow/sums.hpp"

namespace woodlot {

// A pair in one integer: 26 bits of value, 25 of weight and 13 of count. With terms under 2^12,
// no field overflows in a sum of kMostRows.
struct Narrow {
  static constexpr int kTermBits = 12;
  static constexpr size_t kMostRows = (1 << 13) - 1;

  static int64_t one_row(int64_t value, int64_t weight) { return value << 38 | weight << 13 | 1; }
  static int64_t value(int64_t cell) { return cell >> 38; }
  static int64_t packed(int64_t cell, int count_bits) {
    return (cell >> 13 & ((1 << 25) - 1)) << count_bits | (cell & int64_t{kMostRows});
  }
};

class Contributions {
 public:
  virtual ~Contributions() = default;

  Layout layout;
  bool narrow = false;  // pairs whose terms fit Narrow
  bool graded = false;

  // Writes layout.row_width() integers a row. One class is written as its number.
  virtual void gather(std::span<const Row> rows, int64_t* out) const = 0;

  // If narrow: the same, as one integer a row.
  virtual void gather_narrow(std::span<const Row>, int64_t*) const {}

  // If graded: rows of one grade have the same target as far as the sums can tell, and a node of
  // only such rows is pure.
  virtual double grade(Row) const { return 0.0; }
};

// Each of these is one row of a gathered list, ready to be added to cells.

struct NarrowTerm {
  static size_t width(const Layout&) { return 1; }
  NarrowTerm(const int64_t* list, size_t i, const Layout&) : term(list[i]) {}
  void add_to(int64_t* cell) const { *cell += term; }

  int64_t term;
};

struct PairTerm {
  using Pair [[gnu::vector_size(16), gnu::aligned(8)]] = int64_t;

  static size_t width(const Layout&) { return 2; }
  PairTerm(const int64_t* list, size_t i, const Layout&)
      : term(*reinterpret_cast<const Pair*>(list + 2 * i)) {}
  void add_to(int64_t* cell) const { *reinterpret_cast<Pair*>(cell) += term; }
  void clear(int64_t* cell) const { *reinterpret_cast<Pair*>(cell) = Pair{}; }

  Pair term;
};

struct ClassTerm {
  static size_t width(const Layout& layout) { return layout.width; }
  ClassTerm(const int64_t* list, size_t i, const Layout& layout)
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

struct VectorTerm {
  using Quad [[gnu::vector_size(32), gnu::aligned(8)]] = int64_t;

  static size_t width(const Layout& layout) { return layout.width; }
  VectorTerm(const int64_t* list, size_t i, const Layout& layout)
      : term(list + i * layout.width), size(layout.width) {}
  void add_to(int64_t* cell) const {
    for (size_t lane = 0; lane < size; lane += 4) {
      *reinterpret_cast<Quad*>(cell + lane) += *reinterpret_cast<const Quad*>(term + lane);
    }
  }
  void clear(int64_t* cell) const { std::memset(cell, 0, size * sizeof(int64_t)); }

  const int64_t* term;
  size_t size;
};

// Calls visit<Term>() with the type of this layout's rows.
template <class Visitor>
auto with_term(const Layout& layout, Visitor visit) {
  if (layout.shape == Shape::pair) return visit.template operator()<PairTerm>();
  if (layout.shape == Shape::one_class) return visit.template operator()<ClassTerm>();
  return visit.template operator()<VectorTerm>();
}

}  // namespace woodlot
