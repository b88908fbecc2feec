#include <nanobind/stl/map.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>

#include "bindings/arrays.hpp"
#include "cuda/device.hpp"
#include "cuda/kernel_sources.hpp"

namespace woodlot {
namespace {

void open_card(cuda::Card* self, const nb::callable& address_of, int number) {
  const auto find = [&](const char* name) {
    const nb::gil_scoped_acquire held;
    return reinterpret_cast<void*>(nb::cast<uintptr_t>(address_of(name)));
  };
  without_gil([&] { new (self) cuda::Card(find, number); });
}

void load_kernels(cuda::Card& self, const nb::bytes& image) {
  const std::string copy(image.c_str(), image.size());
  without_gil([&] { self.load(copy); });
}

std::map<std::string, int64_t> traffic_of(cuda::Device& self) {
  const cuda::Traffic traffic = self.stream().traffic();
  return {{"waits", traffic.waits},
          {"launches", traffic.launches},
          {"bytes_sent", traffic.bytes_sent},
          {"bytes_fetched", traffic.bytes_fetched}};
}

}  // namespace

void bind_cuda(nb::module_& module) {
  nb::exception<cuda::DeviceError>(module, "DeviceError", PyExc_RuntimeError).attr("__doc__") =
      "The GPU cannot be used, or cannot finish the fit. The message gives the cause.";
  module.def("kernel_sources", cuda::kernel_sources);

  nb::class_<cuda::Card>(module, "Card")
      .def("__init__", open_card, "address_of"_a, "number"_a)
      .def_prop_ro("name", &cuda::Card::name)
      .def_prop_ro("capability", &cuda::Card::capability)
      .def_prop_ro("driver_version", &cuda::Card::driver_version)
      .def("load", load_kernels);

  nb::class_<cuda::Device>(module, "Device")
      .def(nb::init<std::shared_ptr<cuda::Card>>())
      .def("traffic", traffic_of)
      .def("close", [](cuda::Device& self) { self.stream().close(); }, WithoutGil());
}

}  // namespace woodlot
