#include <nanobind/stl/tuple.h>

#include "bindings/arrays.hpp"
#include "cpu/runtime/thread_pool.hpp"
#include "tree/tree.hpp"
#include "tree/tree_bytes.hpp"
#include "tree/tree_settings.hpp"

namespace woodlot {
namespace {

using PickledTree = std::tuple<nb::dict, int, int, double>;

PickledTree state_of(const Tree& tree) {
  nb::dict arrays;
  for_each_array([&](const char* name, auto field) {
    const auto& array = tree.*field;
    arrays[name] = nb::bytes(array.data(), array.size() * sizeof array[0]);
  });
  return {arrays, tree.width, tree.output, tree.gain};
}

void restore(Tree& tree, const PickledTree& state) {
  new (&tree) Tree();
  nb::dict arrays;
  std::tie(arrays, tree.width, tree.output, tree.gain) = state;
  for_each_array([&]<class T>(const char* name, std::vector<T> Tree::* field) {
    const auto bytes = nb::cast<nb::bytes>(arrays[name]);
    (tree.*field).resize(bytes.size() / sizeof(T));
    std::copy_n(bytes.c_str(), bytes.size(), reinterpret_cast<char*>((tree.*field).data()));
  });
}

// Returns `start`, followed by the bytes of each tree.
nb::bytes trees_to_bytes(const nb::bytes& start, std::vector<const Tree*> trees) {
  size_t most = start.size();
  for (const Tree* tree : trees) most += tree_bytes::most_bytes(*tree);
  const auto bytes = std::make_unique_for_overwrite<uint8_t[]>(most);
  uint8_t* end = std::copy_n(start.c_str(), start.size(), bytes.get());
  without_gil([&] {
    for (const Tree* tree : trees) end = tree_bytes::Writer(end).write(*tree);
  });
  return nb::bytes(bytes.get(), size_t(end - bytes.get()));
}

std::vector<Tree> trees_from_bytes(const nb::bytes& bytes) {
  tree_bytes::Reader reader({static_cast<const uint8_t*>(bytes.data()), bytes.size()});
  std::vector<Tree> trees;
  while (reader.has_more()) trees.push_back(reader.read());
  return trees;
}

// Joins the trees' arrays, end to end. If `consume`, the trees are left empty, array by array, so
// that a forest is never in memory twice.
nb::dict pack(std::vector<Tree*> trees, std::vector<bool> categorical, bool consume,
              int n_threads) {
  std::vector<int64_t> split_start{0}, set_start{0}, first_row{0}, first_set{0};
  for (const Tree* tree : trees) {
    split_start.push_back(split_start.back() + tree->n_splits());
    first_row.push_back(first_row.back() + std::ssize(tree->values) / tree->width);
    const int64_t first_category = set_start.back();
    for (int64_t end : std::span(tree->set_start).subspan(1))
      set_start.push_back(first_category + end);
    first_set.push_back(std::ssize(set_start) - 1);
  }
  if (split_start.back() + std::ssize(trees) > INT32_MAX) {
    throw std::length_error("The model has more than 2,147,483,647 leaves, which is the limit.");
  }
  n_threads = threads_for(double(split_start.back()), n_threads);
  const auto for_each_tree = [&](auto task) {
    const nb::gil_scoped_release released;
    parallel_blocks(trees.size(), trees.size() / 64 + 1, n_threads,
                    [&](size_t begin, size_t end, int) {
                      for (size_t i = begin; i < end; ++i) task(i);
                    });
  };
  const auto joined = [&]<class T>(std::vector<T> Tree::* field) {
    std::vector<size_t> starts{0};
    for (const Tree* tree : trees) starts.push_back(starts.back() + (tree->*field).size());
    Buffer<T> all(starts.back());
    for_each_tree([&](size_t i) {
      std::ranges::copy(trees[i]->*field, all.data() + starts[i]);
      if (consume) trees[i]->*field = std::vector<T>();
    });
    return to_numpy(std::move(all), starts.back());
  };
  auto feature = joined(&Tree::feature), value_row = joined(&Tree::value_row);
  auto threshold = joined(&Tree::threshold);
  for_each_tree([&](size_t i) {
    for (int64_t split = split_start[i]; split < split_start[i + 1]; ++split) {
      if (categorical[feature.data()[split]]) threshold.data()[split] += double(first_set[i]);
    }
    for (size_t leaf = split_start[i] + i; leaf <= split_start[i + 1] + i; ++leaf) {
      value_row.data()[leaf] += static_cast<int32_t>(first_row[i]);
    }
  });
  nb::dict arrays;
  arrays["split_start"] = to_numpy(std::move(split_start));
  arrays["output"] = tabulate(trees.size(), [&](size_t i) { return trees[i]->output; });
  arrays["gain"] = tabulate(trees.size(), [&](size_t i) { return trees[i]->gain; });
  arrays["feature"] = feature;
  arrays["threshold"] = threshold;
  arrays["value_row"] = value_row;
  arrays["set_start"] = to_numpy(std::move(set_start));
  for_each_array([&](const char* name, auto field) {
    if (!arrays.contains(name)) arrays[name] = joined(field);
  });
  return arrays;
}

}  // namespace

void bind_trees(nb::module_& module) {
  nb::enum_<Criterion>(module, "Criterion")
      .value("gini", Criterion::gini)
      .value("entropy", Criterion::entropy)
      .value("squared_error", Criterion::squared_error)
      .value("newton", Criterion::newton)
      .value("poisson", Criterion::poisson);

  nb::class_<TreeSettings>(module, "TreeSettings")
      .def(nb::init<Criterion, int64_t, int64_t, int64_t, int64_t, double, double, double, int64_t,
                    bool, bool, bool, std::vector<int>, std::vector<std::vector<int>>, bool, bool,
                    double, bool>(),
           "criterion"_a, "max_depth"_a, "max_leaves"_a, "min_rows_leaf"_a, "min_rows_split"_a,
           "min_weight_leaf"_a, "min_impurity_decrease"_a, "l2"_a, "max_features"_a,
           "shuffle_features"_a, "cautious_sets"_a, "pool_rare_categories"_a, "monotone"_a,
           "interactions"_a, "record_offers"_a, "random_thresholds"_a, "ccp_alpha"_a,
           "cuts_by_value"_a);

  nb::class_<Tree>(module, "Tree")
      .def_ro("width", &Tree::width)
      .def_prop_ro("n_leaves", &Tree::n_leaves)
      .def_ro("offered", &Tree::offered)
      .def("__getstate__", state_of)
      .def("__setstate__", restore);
  module.def("pack", pack);
  module.def("trees_to_bytes", trees_to_bytes);
  module.def("trees_from_bytes", trees_from_bytes);
}

}  // namespace woodlot
