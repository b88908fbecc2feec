#include "cpu/data/dataset.hpp"

#include "bindings/arrays.hpp"
#include "cpu/data/alike_rows.hpp"
#include "cpu/data/sample_weights.hpp"
#include "cpu/runtime/exact_sums.hpp"
#include "cpu/runtime/quantiles.hpp"

namespace woodlot {
namespace {

void make_communicator(Communicator* self, int rank, int size, int64_t first_row,
                       int64_t total_rows, nb::handle reduce) {
  const auto call = [reduce](std::span<int64_t> values, Communicator::Operation operation) {
    if (values.empty()) return;
    const nb::gil_scoped_acquire held;
    const auto copy = to_numpy(std::vector(values.begin(), values.end()));
    const auto answer = nb::cast<Array<const int64_t>>(
        reduce(operation == Communicator::Operation::sum ? "sum" : "max", copy));
    require(answer.size() == values.size(), "The workers are out of step.");
    std::ranges::copy(span_of(answer), values.begin());
  };
  new (self) Communicator{rank, size, first_row, total_rows, call};
}

// The dataset's Python object keeps the arrays and the communicator's callback alive.
void make_dataset(Dataset* self, std::optional<Array<const int32_t>> labels,
                  std::optional<Array<const double>> numbers, int n_classes,
                  std::optional<Array<const double>> weights, const Communicator& communicator,
                  int n_threads) {
  require(n_classes > 0 ? labels.has_value() : numbers.has_value(), "No target.");
  const size_t n_targets = n_classes <= 0 && numbers->ndim() == 2 ? numbers->shape(1) : 1;
  require(n_targets > 0, "No target.");
  const size_t n_rows = n_classes > 0 ? labels->size() : numbers->size() / n_targets;
  require(!weights || weights->size() == n_rows, "Unequal lengths.");
  new (self) Dataset{{n_rows, n_classes, data_of(labels), data_of(numbers), int(n_targets)},
                     data_of(weights),
                     communicator,
                     n_threads};
}

}  // namespace

void bind_dataset(nb::module_& module) {
  nb::class_<Communicator>(module, "Communicator")
      .def("__init__", make_communicator, nb::keep_alive<1, 6>());

  nb::class_<Dataset>(module, "Dataset")
      .def("__init__", make_dataset, "labels"_a.noconvert().none(), "numbers"_a.noconvert().none(),
           "n_classes"_a, "weights"_a.noconvert().none(), "communicator"_a, "n_threads"_a,
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(), nb::keep_alive<1, 5>(),
           nb::keep_alive<1, 6>());

  module.def(
      "exact_sums",
      [](Array<const double> values, std::optional<Array<const int32_t>> groups, size_t n_groups,
         const Communicator& communicator, int n_threads) {
        require(!groups || groups->size() == values.size(), "Unequal lengths.");
        return to_numpy(without_gil([&] {
          return exact_sums(span_of(values), data_of(groups), n_groups, communicator, n_threads);
        }));
      },
      "values"_a, "groups"_a.none(), "n_groups"_a, "communicator"_a, "n_threads"_a);

  module.def("count_by_group", [](Array<const int32_t> groups, size_t n_groups,
                                  const Communicator& communicator, int n_threads) {
    return to_numpy(without_gil(
        [&] { return count_by_group(span_of(groups), n_groups, communicator, n_threads); }));
  });

  module.def("first_rows",
             [](Array<const uint64_t> keys) { return to_numpy(first_rows(span_of(keys))); });

  module.def("nearest_distances", [](Array<const float> points, size_t n_probes, size_t n_nearest,
                                     double farthest, int n_threads) {
    require(points.ndim() == 2 && n_probes <= points.shape(1) && n_nearest > 0, "Wrong size.");
    return to_numpy(without_gil([&] {
      return nearest_distances(span_of(points), points.shape(1), n_probes, n_nearest, farthest,
                               n_threads);
    }));
  });

  module.def(
      "quantile",
      [](Array<const double> values, std::optional<Array<const double>> weights, double alpha,
         const Communicator& communicator, int n_threads) {
        const Dataset data{{.n_rows = values.size()}, data_of(weights), communicator, n_threads};
        const SampleWeights fixed(data);
        return quantiles(
            values.size(), 1, alpha, [](size_t) { return 0; },
            [&](size_t row) { return values.data()[row]; },
            [&](size_t row) { return fixed.fixed(row); }, communicator, n_threads)[0];
      },
      "values"_a, "weights"_a.none(), "alpha"_a, "communicator"_a, "n_threads"_a, WithoutGil());
}

}  // namespace woodlot
