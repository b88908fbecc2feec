// What the parts of the Python module share. src/woodlot/_core.pyi describes the module.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "cpu/data/source.hpp"
#include "cpu/runtime/buffer.hpp"

// A list of features is one Python object, since a sparse matrix may have very many.
NB_MAKE_OPAQUE(std::vector<woodlot::Feature>)

namespace woodlot {

namespace nb = nanobind;
using namespace nb::literals;

template <class T>
using Array = nb::ndarray<T, nb::c_contig, nb::device::cpu>;
template <class T>
using Result = nb::ndarray<nb::numpy, T, nb::ndim<1>>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

template <class T>
std::span<T> span_of(const Array<T>& array) {
  return {array.data(), array.size()};
}

template <class T>
std::vector<T> vector_of(const Array<const T>& array) {
  return {array.data(), array.data() + array.size()};
}

template <class T>
T* data_of(const std::optional<Array<T>>& array) {
  return array ? array->data() : nullptr;
}

// Returns an array that takes over a Buffer or a vector.
template <class Values>
auto to_numpy(Values values, size_t size) {
  auto* owned = new Values(std::move(values));
  const nb::capsule owner(owned, [](void* p) noexcept { delete static_cast<Values*>(p); });
  return Result<std::remove_pointer_t<decltype(owned->data())>>(owned->data(), {size}, owner);
}

template <class T>
Result<T> to_numpy(std::vector<T> values) {
  const size_t size = values.size();
  // An empty vector has no address to give.
  values.reserve(1);
  return to_numpy(std::move(values), size);
}

// Returns an array of value(i) for each i below n.
template <class Value>
auto tabulate(size_t n, Value value) {
  std::vector<decltype(value(0))> values(n);
  for (size_t i = 0; i < n; ++i) values[i] = value(i);
  return to_numpy(std::move(values));
}

template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release released;
  return work();
}

inline void require(bool holds, const char* fault) {
  if (!holds) throw std::invalid_argument(fault);
}

// A source, with the Python buffers that it reads.
struct HeldSource {
  struct Release {
    void operator()(Py_buffer* buffer) const {
      PyBuffer_Release(buffer);
      delete buffer;
    }
  };

  HeldSource() = default;
  HeldSource(HeldSource&&) = default;
  HeldSource(const HeldSource&) = delete;

  const Py_buffer& hold(nb::handle array, int n_dimensions);

  // Returns the source, which must have these features' columns.
  const Source& with(std::span<const Feature> features) const;

  Source source;
  std::vector<std::unique_ptr<Py_buffer, Release>> buffers;
};

void bind_features(nb::module_& module);
void bind_text(nb::module_& module);
void bind_bin_matrix(nb::module_& module);
void bind_dataset(nb::module_& module);
void bind_trees(nb::module_& module);
void bind_forest(nb::module_& module);
void bind_adaboost(nb::module_& module);
void bind_boosting(nb::module_& module);
void bind_cuda(nb::module_& module);
void bind_linear(nb::module_& module);
void bind_objectives(nb::module_& module);
void bind_prediction(nb::module_& module);

}  // namespace woodlot
