#include "bindings/arrays.hpp"
#include "rows/adaboost_rows.hpp"
#include "rows/boosting_rows.hpp"
#include "rows/forest_rows.hpp"
#include "rows/quantiles.hpp"

namespace woodlot {
namespace {

// What all families are made from. Its Python object keeps the arrays and the callback alive.
struct Rows {
  Target target;
  const double* weights;
  Peers peers;
  int n_threads;
};

void make_peers(Peers* self, int rank, int size, int64_t first_row, int64_t total_rows,
                nb::handle reduce) {
  const auto call = [reduce](std::span<int64_t> values, Peers::Operation operation) {
    if (values.empty()) return;
    const nb::gil_scoped_acquire held;
    const auto copy = to_numpy(std::vector(values.begin(), values.end()));
    const auto answer = nb::cast<Array<const int64_t>>(
        reduce(operation == Peers::Operation::sum ? "sum" : "max", copy));
    require(answer.size() == values.size(), "The workers are out of step.");
    std::ranges::copy(span_of(answer), values.begin());
  };
  new (self) Peers{rank, size, first_row, total_rows, call};
}

void make_rows(Rows* self, std::optional<Array<const int32_t>> labels,
               std::optional<Array<const double>> numbers, int n_classes,
               std::optional<Array<const double>> weights, const Peers& peers, int n_threads) {
  require(n_classes > 0 ? labels.has_value() : numbers.has_value(), "No target.");
  const size_t n_rows = n_classes > 0 ? labels->size() : numbers->size();
  require(!weights || weights->size() == n_rows, "Unequal lengths.");
  new (self) Rows{
      {n_rows, n_classes, data_of(labels), data_of(numbers)}, data_of(weights), peers, n_threads};
}

void bind_forest(nb::module_& module) {
  nb::class_<ForestRows>(module, "ForestRows")
      .def(
          "__init__",
          [](ForestRows* self, const BinnedTable& table, const Rows& rows, const TreeSettings& tree,
             int64_t n_draws, bool votes, bool deviations, Key seed) {
            require(table.n_rows() == rows.target.n_rows, "Unequal lengths.");
            without_gil([&] {
              new (self) ForestRows(table, rows.target, rows.weights, tree,
                                    {n_draws, votes, deviations}, seed, rows.peers, rows.n_threads);
            });
          },
          "table"_a, "rows"_a, "tree"_a, "n_draws"_a, "votes"_a, "deviations"_a, "seed"_a,
          nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
      .def("grow", &ForestRows::grow, WithoutGil())
      .def("draws",
           [](const ForestRows& self, int64_t tree) {
             std::vector<uint32_t> counts(self.n_rows());
             without_gil([&] { self.count_draws(tree, self.n_threads(), counts.data()); });
             return to_numpy(std::move(counts));
           })
      .def("out_of_bag", [](ForestRows& self, int64_t first, size_t n) {
        std::vector<uint8_t> bits(n * ((self.n_rows() + 7) / 8));
        without_gil([&] { self.mark_out_of_bag(first, n, bits.data()); });
        return to_numpy(std::move(bits));
      });
}

template <class Value>
auto by_row(Value (AdaBoostRows::*value)(size_t) const) {
  return [value](const AdaBoostRows& self) {
    return tabulate(self.n_rows(), [&](size_t row) { return (self.*value)(row); });
  };
}

void bind_adaboost(nb::module_& module) {
  nb::enum_<ErrorShape>(module, "ErrorShape")
      .value("linear", ErrorShape::linear)
      .value("square", ErrorShape::square)
      .value("exponential", ErrorShape::exponential);

  nb::class_<AdaBoostRows>(module, "AdaBoostRows")
      .def(
          "__init__",
          [](AdaBoostRows* self, const BinnedTable& table, const Rows& rows,
             const TreeSettings& tree, bool resample, ErrorShape error_shape, Key seed) {
            require(table.n_rows() == rows.target.n_rows, "Unequal lengths.");
            without_gil([&] {
              new (self) AdaBoostRows(table, rows.target, rows.weights, tree,
                                      {resample, error_shape}, seed, rows.peers, rows.n_threads);
            });
          },
          "table"_a, "rows"_a, "tree"_a, "resample"_a, "error_shape"_a, "seed"_a,
          nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>())
      .def("grow", &AdaBoostRows::grow, WithoutGil())
      .def("revisit", &AdaBoostRows::revisit, WithoutGil())
      .def("error", &AdaBoostRows::error, WithoutGil())
      .def("is_right_on_all", &AdaBoostRows::is_right_on_all)
      .def("reweight", &AdaBoostRows::reweight, WithoutGil())
      .def("weights", by_row(&AdaBoostRows::weight))
      .def("losses", by_row(&AdaBoostRows::loss))
      .def("leaves", by_row(&AdaBoostRows::leaf))
      .def("draws", by_row(&AdaBoostRows::draws));
}

// value(residuals, row, output) for each row and output of a member.
template <class Value>
auto by_output(Value value) {
  return [value](const BoostingRows& self, size_t member) {
    const Residuals& residuals = self.residuals(member);
    const size_t width = residuals.n_outputs();
    return tabulate(self.n_rows() * width,
                    [&](size_t i) { return value(residuals, i / width, int(i % width)); });
  };
}

std::span<const Tree* const> one_round(const BoostingRows& rows,
                                       const std::vector<const Tree*>& trees) {
  require(trees.size() == rows.n_members() * rows.trees_per_member(), "Not one round's trees.");
  return trees;
}

void bind_boosting(nb::module_& module) {
  nb::enum_<LossKind>(module, "LossKind")
      .value("squared_error", LossKind::squared_error)
      .value("absolute_error", LossKind::absolute_error)
      .value("huber", LossKind::huber)
      .value("quantile", LossKind::quantile)
      .value("tweedie", LossKind::tweedie)
      .value("binary", LossKind::binary)
      .value("multiclass", LossKind::multiclass);
  nb::class_<Loss>(module, "Loss")
      .def(nb::init<LossKind, double, double, double, double>(), "kind"_a, "quantile"_a, "power"_a,
           "unit"_a, "first_limit"_a);

  nb::class_<BoostingRows>(module, "BoostingRows")
      .def(
          "__init__",
          [](BoostingRows* self, const Rows& rows, const TreeSettings& tree, const Loss& loss,
             bool newton_gain, bool vector_leaves, double subsample, double max_step) {
            without_gil([&] {
              new (self) BoostingRows(rows.target, rows.weights, tree,
                                      {loss, newton_gain, vector_leaves, subsample, max_step},
                                      rows.peers, rows.n_threads);
            });
          },
          "rows"_a, "tree"_a, "loss"_a, "newton_gain"_a, "vector_leaves"_a, "subsample"_a,
          "max_step"_a, nb::keep_alive<1, 2>())
      .def(
          "add_member",
          [](BoostingRows& self, const BinnedTable& table,
             std::optional<Array<const bool>> held_out, Array<const double> start, Key seed) {
            require(
                table.n_rows() == self.n_rows() && (!held_out || held_out->size() == self.n_rows()),
                "Unequal lengths.");
            without_gil([&] {
              self.add_member(table, reinterpret_cast<const uint8_t*>(data_of(held_out)),
                              span_of(start), seed);
            });
          },
          "table"_a, "held_out"_a.noconvert().none(), "start"_a, "seed"_a, nb::keep_alive<1, 2>(),
          nb::keep_alive<1, 3>())
      .def("grow", &BoostingRows::grow, WithoutGil())
      .def(
          "revisit",
          [](BoostingRows& self, std::vector<const Tree*> trees) {
            self.revisit(one_round(self, trees));
          },
          WithoutGil())
      .def(
          "step",
          [](BoostingRows& self, std::vector<const Tree*> trees, double rate) {
            self.step(one_round(self, trees), rate);
          },
          WithoutGil())
      .def("training_loss", [](const BoostingRows& self,
                               size_t member) { return self.residuals(member).training_loss(); })
      .def("held_out_loss", [](const BoostingRows& self,
                               size_t member) { return self.residuals(member).held_out_loss(); })
      .def("scores",
           by_output([](const Residuals& r, size_t row, int k) { return r.scores(k)[row]; }))
      .def("residuals", by_output([](const Residuals& r, size_t row, int k) {
             return double{r.slopes(k)[row * r.row_stride()].residual};
           }))
      .def("hessians", by_output([](const Residuals& r, size_t row, int k) {
             return double{r.slopes(k)[row * r.row_stride()].hessian};
           }))
      .def("leaves",
           [](const BoostingRows& self, size_t tree) {
             return to_numpy(std::vector(self.leaves(tree), self.leaves(tree) + self.n_rows()));
           })
      .def("sampled", [](const BoostingRows& self, size_t member, int64_t round) {
        return tabulate(self.n_rows(), [&](size_t row) {
          return uint8_t{self.is_sampled(member, round, Row(row))};
        });
      });
}

}  // namespace

void bind_rows(nb::module_& module) {
  nb::class_<Peers>(module, "Peers").def("__init__", make_peers, nb::keep_alive<1, 6>());

  nb::class_<Rows>(module, "Rows")
      .def("__init__", make_rows, "labels"_a.noconvert().none(), "numbers"_a.noconvert().none(),
           "n_classes"_a, "weights"_a.noconvert().none(), "peers"_a, "n_threads"_a,
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(), nb::keep_alive<1, 5>(),
           nb::keep_alive<1, 6>());

  module.def(
      "exact_sums",
      [](Array<const double> values, std::optional<Array<const int32_t>> groups, size_t n_groups,
         const Peers& peers, int n_threads) {
        require(!groups || groups->size() == values.size(), "Unequal lengths.");
        return to_numpy(without_gil([&] {
          return exact_sums(span_of(values), data_of(groups), n_groups, peers, n_threads);
        }));
      },
      "values"_a, "groups"_a.none(), "n_groups"_a, "peers"_a, "n_threads"_a);

  module.def(
      "quantile",
      [](Array<const double> values, std::optional<Array<const double>> weights, double level,
         const Peers& peers, int n_threads) {
        const SampleWeights fixed(data_of(weights), values.size(), peers, n_threads);
        return quantiles(
            values.size(), 1, level, [](size_t) { return 0; },
            [&](size_t row) { return values.data()[row]; },
            [&](size_t row) { return fixed.fixed(row); }, peers, n_threads)[0];
      },
      "values"_a, "weights"_a.none(), "level"_a, "peers"_a, "n_threads"_a, WithoutGil());

  bind_forest(module);
  bind_adaboost(module);
  bind_boosting(module);
}

}  // namespace woodlot
