#include "cpu/learner/subtree.hpp"

#include "cpu/learner/small_search.hpp"

namespace woodlot {
namespace {

class SubtreeGrower {
 public:
  SubtreeGrower(const Workspace& work, Scratch& scratch)
      : work_(work), scratch_(scratch), tree_(scratch.subtree), ranges_(scratch.ranges) {}

  // Takes the root's rows from `scratch.rows`, and leaves them there in the order of the leaves.
  void grow() {
    const auto n_rows = static_cast<uint32_t>(scratch_.rows.size());
    if (ranges_.size() < 2 * n_rows) ranges_.resize(2 * n_rows);
    ranges_[0] = {0, n_rows};
    if (repays_a_copy(n_rows)) {
      scratch_.copy.fill(work_, scratch_.rows);
      copy_ = &scratch_.copy;
      std::iota(scratch_.rows.begin(), scratch_.rows.end(), 0);
    }
    // A node's rows go from one of two lists to the other when it is divided.
    Row spare[kMostSmallRows];
    Row* const lists[] = {scratch_.rows.data(), spare};
    struct Open {
      uint16_t node, list;
    } open[kMostSmallRows / 2 + 1];  // each has at least two rows
    size_t n_open = 0;
    for (open[n_open++] = {0, 0}; n_open > 0;) {
      const auto [node, list] = open[--n_open];
      const auto [begin, end] = ranges_[node];
      const std::span<const Row> rows(lists[list] + begin, end - begin);
      if (!split(node, rows)) {
        if (list == 1) std::ranges::copy(rows, lists[0] + begin);
        continue;
      }
      const int left = tree_[node].left;
      const auto middle = static_cast<uint32_t>(begin + tree_.count(left));
      divide(node, rows, lists[!list], begin, middle);
      ranges_[left] = {begin, middle};
      ranges_[left + 1] = {middle, end};
      // A single row is a leaf. The row at either end of a node is put in place in case it is one.
      lists[0][begin] = lists[!list][begin];
      lists[0][end - 1] = lists[!list][end - 1];
      open[n_open] = {uint16_t(left + 1), !list};
      n_open += end - middle > 1;
      open[n_open] = {uint16_t(left), !list};
      n_open += middle - begin > 1;
    }
    for (Row& row : scratch_.rows) row = original(row);
  }

 private:
  // A copy pays if the table is too large for the cache, and the subtree reads most of its bins.
  bool repays_a_copy(size_t n_rows) const {
    const int64_t n_features = work_.matrix->n_features();
    return work_.matrix->n_rows() > 1 << 15 && n_rows >= 32 &&
           n_features <= std::min<int64_t>(8 * work_.features_offered(), 128);
  }

  Row original(Row row) const { return copy_ ? copy_->original(row) : row; }

  // Gives the node its children and returns true, unless it is a leaf.
  bool split(int node, std::span<const Row> rows) {
    if (!tree_.may_split(node) || is_pure(rows)) return false;
    Split& best = scratch_.best;
    best.score = kNoScore;
    search_small({tree_, node, rows, copy_}, work_, scratch_, best);
    tree_.propose(node, best);
    if (tree_[node].left < 0) return false;
    tree_.keep(node);
    tree_[node].divided = true;
    return true;
  }

  bool is_pure(std::span<const Row> rows) const {
    if (!work_.stats->has_target_values) return false;
    if (work_.is_plainly_impure(rows, copy_ ? copy_->stats() : work_.table.data())) return false;
    const auto target_of = [&](Row row) { return work_.stats->target_value(original(row)); };
    const double first = target_of(rows[0]);
    return std::ranges::all_of(rows, [&](Row row) { return target_of(row) == first; });
  }

  // Writes the rows of the node's two children to `out`, from the places `left` and `right` on.
  void divide(int node, std::span<const Row> rows, Row* out, size_t left, size_t right) {
    const Cut cut = tree_[node].cut;
    const BinColumn column =
        ListedNode{tree_, node, rows, copy_}.column(*work_.matrix, cut.feature);
    const auto deal = [&](auto goes_right) {
      column.visit([&, stride = column.stride](const auto* bins) {
        for (Row row : rows) {
          const size_t is_right = goes_right(bins[row * stride]);
          out[left + ((right - left) & -is_right)] = row;
          right += is_right;
          left += 1 - is_right;
        }
      });
    };
    const bool missing_left = cut.missing == MissingSide::left;
    const Binning& binning = work_.matrix->binnings()[cut.feature];
    if (!binning.categorical) {
      const KeyRule rule = key_rule({cut.feature, missing_left, cut.left});
      return deal([rule](uint16_t bin) { return rule.goes_right(bin); });
    }
    std::vector<uint8_t>& marks = scratch_.marks;
    if (std::ssize(marks) < binning.n_bins) marks.resize(binning.n_bins);
    const std::span<const uint16_t> listed = tree_.categories(node, !missing_left);
    for (uint16_t bin : listed) marks[bin] = 1;
    deal([marked = marks.data(), missing_left](uint16_t bin) {
      return marked[bin] == uint8_t{missing_left};
    });
    for (uint16_t bin : listed) marks[bin] = 0;
  }

  const Workspace& work_;
  Scratch& scratch_;
  GrowingTree& tree_;
  const RowCopy* copy_ = nullptr;
  std::vector<RowPartition::Range>& ranges_;  // each node's place in the list of rows
};

}  // namespace

void grow_subtree(Workspace& work, int node, Scratch& scratch, std::mutex& mutex) {
  checkpoint();
  {
    const std::lock_guard lock(mutex);
    scratch.subtree.start_below(work.tree, node);
    work.rows.list(node, scratch.rows);
  }
  SubtreeGrower(work, scratch).grow();
  if (scratch.subtree.size() == 1) return;
  const std::lock_guard lock(mutex);
  const int first_new = work.tree.size();
  work.tree.graft(node, scratch.subtree);
  work.rows.arrange(node, scratch.rows, first_new,
                    std::span(scratch.ranges).subspan(1, scratch.subtree.size() - 1));
}

}  // namespace woodlot
