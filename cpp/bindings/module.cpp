#include <nanobind/stl/string_view.h>

#include "bindings/arrays.hpp"
#include "cpu/pool.hpp"
#include "cpu/simd.hpp"

NB_MODULE(_core, module) {
  using namespace woodlot;
  choose_simd();
  g_check_interrupt = [] {
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  // Models that are still alive when Python exits are no leak.
  nb::set_leak_warnings(false);
  module.def("simd", simd_name);
  bind_tables(module);
  bind_trees(module);
  bind_rows(module);
  bind_prediction(module);
}
