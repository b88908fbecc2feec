// The one growth loop that every family uses.
#pragma once

#include <span>

#include "tree/growing_tree.hpp"

namespace woodlot {

// What the loop asks of whoever holds the rows.
class GrowerBackend {
 public:
  virtual ~GrowerBackend() = default;

  // Returns how many nodes are worth handling in one call. This never changes the tree.
  virtual int batch_size() const = 0;

  // Sends these nodes' rows to their children.
  virtual void divide(std::span<const int> nodes) = 0;

  // Proposes the best split of each node: the root, or children of the nodes just divided, with
  // siblings side by side. If the leaves are not limited, it may go on to grow the whole subtree of
  // a node, which it then marks as divided.
  virtual void search(std::span<const int> nodes) = 0;
};

// Grows best-first if the leaves are limited, and otherwise depth-first.
void grow(GrowingTree& tree, GrowerBackend& backend);

}  // namespace woodlot
