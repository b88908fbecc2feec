#include "bindings/arrays.hpp"
#include "cpu/ensemble/forest_state.hpp"

namespace woodlot {
namespace {

void make_bootstrap(Bootstrap* self, const Dataset& data, int64_t n_draws, Key seed,
                    const std::optional<Array<const int32_t>>& groups, int32_t n_groups,
                    const std::optional<Array<const bool>>& included, Draws draws,
                    int64_t trees_per_half) {
  const size_t n_rows = data.n_rows();
  require(n_draws >= 0, "Negative draws.");
  require((!groups || groups->size() == n_rows) && (!included || included->size() == n_rows),
          "Unequal lengths.");
  require(draws != Draws::distinct || (n_draws > 0 && !included), "Distinct draws need a number.");
  const BootstrapSettings settings{n_draws,  data_of(groups),
                                   n_groups, reinterpret_cast<const uint8_t*>(data_of(included)),
                                   draws,    trees_per_half};
  require(!groups || n_groups > 0, "No groups.");
  for (size_t row = 0; groups && row < n_rows; ++row) {
    if (included && !settings.included[row]) continue;
    require(settings.groups[row] >= 0 && settings.groups[row] < n_groups, "No such group.");
  }
  without_gil([&] { new (self) Bootstrap(data, settings, seed); });
}

auto counts_of(const BootstrapSample& sample) {
  const Dataset& data = sample.bootstrap->data();
  std::vector<uint32_t> counts(data.n_rows());
  without_gil([&] { sample.bootstrap->count(sample.tree, data.n_threads, counts.data()); });
  return to_numpy(std::move(counts));
}

// Returns what each row weighs in the tree, which is 0 if it is not drawn.
auto weights_of(const BootstrapSample& sample) {
  const Dataset& data = sample.bootstrap->data();
  BagStorage storage;
  const Bag bag =
      without_gil([&] { return sample.bootstrap->draw(sample.tree, data.n_threads, storage); });
  const TreeWeights weights(bag, data.communicator.total_rows);
  return tabulate(data.n_rows(), [&](size_t row) {
    const bool is_drawn = bag.counts == nullptr || bag.counts[row] > 0;
    return is_drawn ? double(weights[row]) * weights.unit() : 0.0;
  });
}

auto out_of_bag(const Bootstrap& self, int64_t first, size_t n) {
  std::vector<uint8_t> bits(n * ((self.data().n_rows() + 7) / 8));
  without_gil([&] { self.mark_out_of_bag(first, n, bits.data()); });
  return to_numpy(std::move(bits));
}

void make_forest(ForestState* self, const BinMatrix& matrix, const Dataset& data,
                 const TreeSettings& tree, bool votes, bool deviations, Key seed, Question question,
                 int features_per_tree, const std::vector<double>& expected_up_to,
                 double prior_weight) {
  require(matrix.n_rows() == data.n_rows(), "Unequal lengths.");
  require(expected_up_to.empty() || std::ssize(expected_up_to) == matrix.n_features(),
          "Unequal lengths.");
  require(question != Question::effect || (data.target.n_targets == 2 && prior_weight > 0),
          "Effects need two numbers for each row, and a prior weight.");
  const ForestSettings settings{votes,          deviations,  question, features_per_tree,
                                expected_up_to, prior_weight};
  without_gil([&] { new (self) ForestState(matrix, data, tree, settings, seed); });
}

std::vector<Tree> grow_forest(ForestState& self, const std::vector<BootstrapSample>& samples) {
  for (const BootstrapSample& sample : samples) {
    require(sample.bootstrap->data().n_rows() == self.n_rows(), "Unequal lengths.");
  }
  return self.grow(samples);
}

}  // namespace

void bind_forest(nb::module_& module) {
  nb::enum_<Draws>(module, "Draws")
      .value("bootstrap", Draws::bootstrap)
      .value("by_weight", Draws::by_weight)
      .value("distinct", Draws::distinct);

  nb::enum_<Question>(module, "Question")
      .value("target", Question::target)
      .value("anomaly", Question::anomaly)
      .value("effect", Question::effect);

  nb::class_<BootstrapSample>(module, "BootstrapSample")
      .def("counts", counts_of)
      .def("weights", weights_of);

  nb::class_<Bootstrap>(module, "Bootstrap")
      .def("__init__", make_bootstrap, "data"_a, "n_draws"_a, "seed"_a,
           "groups"_a.noconvert() = nb::none(), "n_groups"_a = 0,
           "included"_a.noconvert() = nb::none(), "draws"_a = Draws::bootstrap,
           "trees_per_half"_a = 0, nb::keep_alive<1, 2>(), nb::keep_alive<1, 5>(),
           nb::keep_alive<1, 7>())
      .def(
          "sample",
          [](const Bootstrap& self, int64_t tree) { return BootstrapSample{&self, tree}; },
          "tree_number"_a, nb::keep_alive<0, 1>())
      .def("out_of_bag", out_of_bag, "first"_a, "n"_a);

  nb::class_<ForestState>(module, "ForestState")
      .def("__init__", make_forest, "matrix"_a, "data"_a, "tree"_a, "votes"_a, "deviations"_a,
           "seed"_a, "question"_a = Question::target, "features_per_tree"_a = 0,
           "expected_up_to"_a = std::vector<double>(), "prior_weight"_a = 0.0,
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
      .def("grow", grow_forest, "samples"_a, WithoutGil());
}

}  // namespace woodlot
