#include "bindings/arrays.hpp"
#include "cpu/predict/link.hpp"
#include "cpu/predict/shap.hpp"

namespace woodlot {
namespace {

// `arrays` is a model.Trees, which has been checked and which the predictor keeps alive.
void make_predictor(Predictor* self, nb::handle arrays, std::vector<Feature> features,
                    Array<const double> base) {
  const auto point = [&]<class T>(const T*& data, const char* name) {
    const auto array = nb::cast<Array<const T>>(arrays.attr(name), false);
    data = array.data();
    return array;
  };
  PackedTrees trees;
  trees.n_trees = static_cast<int>(point(trees.weight, "weight").size());
  trees.width = static_cast<int>(point(trees.values, "values").shape(1));
  point(trees.split_start, "split_start");
  point(trees.output, "output");
  point(trees.feature, "feature");
  point(trees.children, "children");
  point(trees.threshold, "threshold");
  point(trees.missing_left, "missing_left");
  point(trees.value_row, "value_row");
  point(trees.cover, "cover");
  point(trees.set_start, "set_start");
  point(trees.set_categories, "set_categories");
  new (self) Predictor(trees, std::move(features), {base.data(), base.data() + base.size()});
}

Predictor::Request request(const Predictor& self, int first, int end, int n_threads) {
  require(0 <= first && first <= end && end <= self.trees().n_trees, "No such trees.");
  return {first, end, n_threads};
}

void add(const Predictor& self, const HeldSource& held, int first, int end, int n_threads,
         bool from_base, std::optional<Array<const uint8_t>> voters, Array<double> scores) {
  const Source& source = held.with(self.features());
  require(scores.size() == source.n_rows * self.n_outputs(), "Wrong size.");
  require(!voters || voters->size() == (end - first) * ((source.n_rows + 7) / 8), "Wrong size.");
  without_gil([&] {
    self.add(source, request(self, first, end, n_threads), from_base, data_of(voters),
             scores.data());
  });
}

void apply(const Predictor& self, const HeldSource& held, int first, int end, int n_threads,
           Array<int32_t> leaves) {
  const Source& source = held.with(self.features());
  require(leaves.size() == source.n_rows * (end - first), "Wrong size.");
  without_gil([&] { self.apply(source, request(self, first, end, n_threads), leaves.data()); });
}

void add_shap(const Predictor& self, const HeldSource& held, int n_threads, Array<double> values) {
  const Source& source = held.with(self.features());
  require(values.size() == source.n_rows * source.n_columns * self.n_outputs(), "Wrong size.");
  without_gil([&] { add_shap_values(self, source, n_threads, values.data()); });
}

void add_interactions(const Predictor& self, const HeldSource& held, Array<const int32_t> places,
                      int n_threads, Array<double> values) {
  const Source& source = held.with(self.features());
  const std::span<const int32_t> place_of = span_of(places);
  require(!place_of.empty() && std::cmp_equal(place_of.size(), source.n_columns), "Wrong size.");
  const size_t width = std::max(std::ranges::max(place_of), -1) + 1;
  require(values.size() == source.n_rows * width * width * self.n_outputs(), "Wrong size.");
  without_gil(
      [&] { add_shap_interactions(self, source, place_of, width, n_threads, values.data()); });
}

void link(Link kind, double factor, Array<const double> scores, int n_threads, Array<double> out) {
  require(scores.ndim() == 2 && out.size() == scores.size() * (kind == Link::logistic ? 2 : 1),
          "Wrong size.");
  without_gil([&] {
    apply_link(kind, factor, scores.data(), scores.shape(0), scores.shape(1), n_threads,
               out.data());
  });
}

}  // namespace

void bind_prediction(nb::module_& module) {
  nb::class_<Predictor>(module, "Predictor")
      .def("__init__", make_predictor, nb::keep_alive<1, 2>())
      .def("add", add, "source"_a, "first"_a, "end"_a, "n_threads"_a, "from_base"_a,
           "voters"_a.none(), "scores"_a.noconvert())
      .def("apply", apply, "source"_a, "first"_a, "end"_a, "n_threads"_a, "leaves"_a.noconvert())
      .def("add_shap", add_shap, "source"_a, "n_threads"_a, "values"_a.noconvert())
      .def("add_shap_interactions", add_interactions, "source"_a, "places"_a, "n_threads"_a,
           "values"_a.noconvert());

  nb::enum_<Link>(module, "Link")
      .value("exponential", Link::exponential)
      .value("logistic", Link::logistic)
      .value("softmax", Link::softmax)
      .value("sigmoid", Link::sigmoid);
  module.def("link", link, "kind"_a, "factor"_a, "scores"_a, "n_threads"_a, "out"_a.noconvert());
}

}  // namespace woodlot
