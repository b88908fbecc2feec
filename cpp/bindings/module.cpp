#include <nanobind/stl/string_view.h>

#include "bindings/arrays.hpp"
#include "cpu/runtime/simd.hpp"
#include "cpu/runtime/thread_pool.hpp"

#ifdef WOODLOT_THREAD_MODEL
#include "thread_model.hpp"
#endif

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
#ifdef WOODLOT_THREAD_MODEL
  module.def("model_threads", model_threads);
#endif
  bind_features(module);
  bind_text(module);
  bind_bin_matrix(module);
  bind_dataset(module);
  bind_trees(module);
  bind_forest(module);
  bind_adaboost(module);
  bind_cuda(module);
  bind_boosting(module);
  bind_objectives(module);
  bind_prediction(module);
  bind_linear(module);
}
