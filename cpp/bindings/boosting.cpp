#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>

#include "bindings/arrays.hpp"
#include "cpu/data/bin_matrix.hpp"
#include "cpu/ensemble/cpu_boosting.hpp"
#include "cuda/cuda_boosting.hpp"

namespace woodlot {
namespace {

auto make_backend(const Dataset& data, const TreeSettings& tree, const Objective& objective,
                  bool newton_gain, bool vector_leaves, double subsample, double max_step,
                  bool custom_gradients, const std::optional<Array<const uint32_t>>& sample_keys,
                  bool gradient_sampling, cuda::Device* device) {
  require(!sample_keys || sample_keys->size() == data.n_rows(), "Unequal lengths.");
  const BoostingSettings settings{newton_gain,      vector_leaves,    subsample,
                                  max_step,         custom_gradients, data_of(sample_keys),
                                  gradient_sampling};
  if (device != nullptr) return cuda::cuda_boosting(*device, data, tree, objective, settings);
  return cpu_boosting(data, tree, objective, settings);
}

void add_fold(BoostingBackend& self, const BinMatrix& matrix,
              const std::optional<Array<const uint8_t>>& roles, Key seed) {
  const size_t n_rows = self.n_rows();
  require(matrix.n_rows() == n_rows && (!roles || roles->size() == n_rows), "Unequal lengths.");
  const auto is_role = [](uint8_t role) { return Role{role} <= Role::unused; };
  require(!roles || std::ranges::all_of(span_of(*roles), is_role), "No such role.");
  self.add_fold(matrix, reinterpret_cast<const Role*>(data_of(roles)), seed);
}

void set_scores(BoostingBackend& self,
                const std::vector<std::pair<double, std::vector<Array<const double>>>>& given) {
  const size_t width = self.n_outputs();
  std::vector<WeightedScores> terms;
  for (const auto& [weight, by_fold] : given) {
    require(by_fold.size() == self.n_folds(), "Not the scores of each fold.");
    terms.push_back({weight, {}});
    for (const Array<const double>& scores : by_fold) {
      require(scores.size() == width || scores.size() == self.n_rows() * width, "Wrong size.");
      terms.back().by_fold.push_back(span_of(scores));
    }
  }
  self.set_scores(terms);
}

void set_gradients(BoostingBackend& self, size_t fold, const Array<const double>& gradient,
                   const Array<const double>& hessian) {
  const size_t size = self.n_rows() * self.n_outputs();
  require(gradient.size() == size && hessian.size() == size, "Wrong size.");
  self.set_gradients(fold, gradient.data(), hessian.data());
}

void set_stopping_weights(BoostingBackend& self, const Array<const double>& weights) {
  require(weights.size() == self.n_rows(), "Wrong size.");
  self.set_stopping_weights(span_of(weights));
}

template <auto queue>
void queue_grown(BoostingBackend& self, std::vector<Tree> trees) {
  require(trees.size() == self.trees_per_round(), "Not one round's trees.");
  (self.*queue)(std::move(trees));
}

void run(BoostingBackend& self, const std::vector<BoostingBackend*>& others) { self.run(others); }

// Returns a new array, which copy(out) fills.
template <class T, class Copy>
Result<T> copied(size_t size, Copy copy) {
  Buffer<T> values(size);
  without_gil([&] { copy(values.data()); });
  return to_numpy(std::move(values), size);
}

template <auto copy>
auto by_row_and_output(const BoostingBackend& self, size_t fold) {
  const size_t size = self.n_rows() * self.n_outputs();
  return copied<double>(size, [&](double* out) { (self.*copy)(fold, out); });
}

auto scores_at(const BoostingBackend& self, size_t fold, const Array<const int64_t>& rows) {
  const auto exists = [n_rows = self.n_rows()](int64_t row) { return size_t(row) < n_rows; };
  require(std::ranges::all_of(span_of(rows), exists), "No such row.");
  const size_t size = rows.size() * self.n_outputs();
  return copied<double>(size, [&](double* out) { self.copy_scores_at(fold, span_of(rows), out); });
}

auto leaves(const BoostingBackend& self, size_t tree) {
  return copied<uint32_t>(self.n_rows(), [&](uint32_t* out) { self.copy_leaves(tree, out); });
}

auto sampled(const BoostingBackend& self, size_t fold, int64_t round) {
  return copied<uint8_t>(self.n_rows(), [&](uint8_t* out) { self.copy_sampled(fold, round, out); });
}

auto terms(const BoostingBackend& self, size_t tree, int64_t round) {
  require(tree < self.trees_per_round(), "No such tree.");
  const size_t n_values = self.n_outputs() * self.n_folds() / self.trees_per_round();
  const size_t size = self.n_rows() * (n_values + 2);
  return copied<double>(size, [&](double* out) { self.copy_terms(tree, round, out); });
}

}  // namespace

void bind_boosting(nb::module_& module) {
  nb::class_<Objective>(module, "Objective")
      .def(nb::init<std::string_view, std::vector<double>>(), "name"_a, "parameters"_a);

  nb::class_<BoostingBackend>(module, "BoostingBackend")
      // Set-up.
      .def("add_fold", add_fold, "matrix"_a, "roles"_a.noconvert().none(), "seed"_a,
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 3>(), WithoutGil())
      .def("set_scores", set_scores, "terms"_a, WithoutGil())
      .def("set_stopping_weights", set_stopping_weights, "weights"_a, WithoutGil())
      // Rounds.
      .def("grow", &BoostingBackend::grow)
      .def("revisit", queue_grown<&BoostingBackend::revisit>)
      .def("refit", queue_grown<&BoostingBackend::refit>)
      .def("add_trees", &BoostingBackend::add_trees)
      .def("run", run, "others"_a = std::vector<BoostingBackend*>(), WithoutGil())
      .def("take_round", &BoostingBackend::take_round)
      .def("training_losses", &BoostingBackend::training_losses)
      .def("validation_losses", &BoostingBackend::validation_losses)
      .def("stopping_loss", &BoostingBackend::stopping_loss, WithoutGil())
      .def("left_out_loss", &BoostingBackend::left_out_loss, WithoutGil())
      // Copies by row.
      .def("set_gradients", set_gradients, "fold"_a, "gradient"_a, "hessian"_a, WithoutGil())
      .def("scores", by_row_and_output<&BoostingBackend::copy_scores>)
      .def("scores_at", scores_at)
      .def("residuals", by_row_and_output<&BoostingBackend::copy_residuals>)
      .def("hessians", by_row_and_output<&BoostingBackend::copy_hessians>)
      .def("leaves", leaves)
      .def("sampled", sampled)
      .def("terms", terms);

  module.def("boosting_backend", make_backend, "data"_a, "tree"_a, "objective"_a, "newton_gain"_a,
             "vector_leaves"_a, "subsample"_a, "max_step"_a, "custom_gradients"_a,
             "sample_keys"_a.noconvert() = nb::none(), "gradient_sampling"_a = false,
             "device"_a = nb::none(), nb::keep_alive<0, 1>(), nb::keep_alive<0, 9>(),
             nb::keep_alive<0, 11>(), WithoutGil());
}

}  // namespace woodlot
