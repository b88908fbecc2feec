// The text of the kernels and of all that they include, which NVRTC compiles on the user's machine.
#pragma once

#include <map>
#include <string>

namespace woodlot::cuda {

// Returns each file by the name under which it is included. The standard headers are empty, since
// cuda/kernels/standard_library.hpp stands for them. kernel_sources.cmake writes this function.
std::map<std::string, std::string> kernel_sources();

}  // namespace woodlot::cuda
