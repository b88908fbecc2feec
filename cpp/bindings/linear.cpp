#include "bindings/arrays.hpp"
#include "cpu/linear/bin_table.hpp"
#include "cpu/linear/linear_model.hpp"

namespace woodlot {
namespace {

// The loss's Python object keeps the function alive.
LinearLoss of_function(nb::handle function, double curvature) {
  const auto gradient = [function](size_t, std::span<const double> scores, std::span<double> out) {
    const nb::gil_scoped_acquire held;
    const auto copy = to_numpy(std::vector(scores.begin(), scores.end()));
    const auto answer = nb::cast<Array<const double>>(function(copy));
    require(answer.size() == out.size(), "Wrong size.");
    std::ranges::copy(span_of(answer), out.begin());
  };
  return {gradient, curvature};
}

LinearLoss of_link(std::optional<Link> link, Array<const double> y, Array<const double> units,
                   double curvature) {
  return LinearLoss::of_link(link, vector_of(y), vector_of(units), curvature);
}

// A sample, with the matrix and the features that its bins come from.
struct HeldSample {
  HeldSample(const BinMatrix& matrix, std::vector<int> chosen, Array<const uint16_t> bins,
             Array<const double> weights, Array<const double> start, const LinearLoss& loss)
      : matrix(matrix),
        features(std::move(chosen)),
        sample{{}, vector_of(bins), vector_of(weights), vector_of(start), loss} {
    require(bins.size() > 0 && bins.size() == features.size() * weights.size(), "Wrong size.");
    for (int feature : features) {
      require(feature >= 0 && feature < matrix.n_features(), "No such feature.");
      sample.binnings.push_back(&matrix.binnings()[feature]);
    }
  }

  const BinMatrix& matrix;
  std::vector<int> features;
  LinearSample sample;
};

// A table, with the sample that keeps its matrix alive.
struct HeldTable {
  BinTable table;
  nb::object sample;
};

// Returns a table for each sample and penalty.
auto fit_linear_models(const std::vector<const HeldSample*>& samples,
                       const std::vector<double>& penalties, int n_threads) {
  const auto is_by_row = [](const auto* held) { return held->sample.loss.is_by_row; };
  if (!std::ranges::all_of(samples, is_by_row)) n_threads = 1;
  std::vector<std::vector<std::vector<double>>> values(samples.size());
  const int n_teams = std::clamp(static_cast<int>(samples.size()), 1, n_threads);
  const Teams teams{n_teams, n_threads / n_teams};
  without_gil([&] {
    parallel_for(samples.size(), teams, [&](size_t i, int) {
      values[i] = fit_linear_model(samples[i]->sample, penalties, teams.size);
    });
  });
  std::vector<std::vector<HeldTable>> tables(samples.size());
  for (size_t i = 0; i < samples.size(); ++i) {
    const HeldSample& held = *samples[i];
    for (std::vector<double>& table : values[i]) {
      tables[i].push_back({{held.matrix, held.features, std::move(table)}, nb::find(held)});
    }
  }
  return tables;
}

auto scores(const HeldTable& held, Array<const double> base, int n_threads) {
  require(base.size() == held.table.width(), "Wrong size.");
  const size_t size = held.table.n_rows() * base.size();
  Buffer<double> values(size);
  without_gil([&] { held.table.write_scores(base.data(), n_threads, values.data()); });
  return to_numpy(std::move(values), size);
}

auto as_trees(const HeldTable& held, const Dataset& data, Array<const uint8_t> roles,
              const TreeSettings& settings) {
  require(roles.size() == data.n_rows() && held.table.n_rows() == data.n_rows(), "Wrong size.");
  return held.table.as_trees(data, reinterpret_cast<const Role*>(roles.data()), settings);
}

}  // namespace

void bind_linear(nb::module_& module) {
  nb::class_<LinearLoss>(module, "LinearLoss")
      .def_static("of_link", of_link, "link"_a.none(), "y"_a, "units"_a, "curvature"_a)
      .def_static("of_function", of_function, nb::keep_alive<0, 1>());
  nb::class_<HeldSample>(module, "LinearSample")
      .def(nb::init<const BinMatrix&, std::vector<int>, Array<const uint16_t>, Array<const double>,
                    Array<const double>, const LinearLoss&>(),
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 7>());
  nb::class_<HeldTable>(module, "BinTable")
      .def("scores", scores)
      .def("as_trees", as_trees, WithoutGil());
  module.def("fit_linear_models", fit_linear_models);
}

}  // namespace woodlot
