// Where a split divides one feature's bins.
#pragma once

#include "common/random.hpp"
#include "tree/criteria.hpp"

namespace woodlot {

enum class MissingSide : uint8_t { right, left, unseen };

struct Cut {
  int32_t feature = -1;
  // Numbers: the occupied bins on either side; none on the right (0) if only missing values go
  // there.
  // Categories: the counts of categories on either side.
  uint16_t left = 0, right = 0;
  MissingSide missing = MissingSide::unseen;
};

// best_of(n_cuts, missing_left) scores the first cuts of n bins, with the missing values on a side.
template <class BestOf>
int64_t best_on_either_side(int n, int n_cuts, bool has_missing, BestOf best_of) {
  const int64_t score = best_of(n_cuts, false);
  return has_missing ? std::max(score, just_below(best_of(n - 1, true))) : score;
}

inline MissingSide missing_side(int64_t score, bool has_missing) {
  if (!has_missing) return MissingSide::unseen;
  return is_just_below(score) ? MissingSide::left : MissingSide::right;
}

// Returns the cut that has this score, among those of n listed bins of a number.
inline Cut cut_at(int feature, int64_t score, const uint16_t* bins, int n, bool has_missing) {
  const int cut = cut_of(score);
  return {feature, bins[cut], cut + 1 < n ? bins[cut + 1] : uint16_t{0},
          missing_side(score, has_missing)};
}

// Returns the last bin on the left of a node's random cut, given the lowest and highest occupied
// bins after the missing values'. The highest is a cut only if missing values are left on its
// right.
inline int draw_last_left(Key node, int feature, int lowest, int highest, bool has_missing) {
  return lowest + static_cast<int>(below(cut_key(node, feature), highest - lowest + has_missing));
}

}  // namespace woodlot
