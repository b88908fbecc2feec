cmake_minimum_required(VERSION 3.22)
project(woodlot LANGUAGES CXX)

option(WOODLOT_PORTABLE "Compile the portable kernels alone, as a machine without x86 does" OFF)
option(WOODLOT_DIGEST "Build the program of .ci/platforms, and not the Python module" OFF)
option(WOODLOT_THREAD_MODEL "Add the model of more threads that benchmarks/scaling.py uses" OFF)
set(WOODLOT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(MSVC)
  message(FATAL_ERROR "On Windows, Woodlot needs MinGW-w64's GCC: see docs/platforms.md.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
# There are no C++ modules, and not every Clang comes with the tool that would look for them.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
if(WOODLOT_DIGEST)
  set(target digest)
  list(FILTER sources EXCLUDE REGEX "/cpp/(bindings|cuda)/")
  add_executable(digest tests/machines/digest.cpp ${sources})
else()
  set(target _core)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(nanobind CONFIG REQUIRED)
  include(cpp/cuda/kernel_sources.cmake)
  write_kernel_sources(${PROJECT_BINARY_DIR}/kernel_sources.cpp)
  nanobind_add_module(_core NOMINSIZE ${sources} ${PROJECT_BINARY_DIR}/kernel_sources.cpp)
  install(TARGETS _core LIBRARY DESTINATION woodlot)
endif()

target_include_directories(${target} PRIVATE cpp)
target_link_libraries(${target} PRIVATE Threads::Threads)
# Fusing a multiply with an add would make results depend on the CPU. The other two flags change
# no result, and let loops with comparisons vectorise.
target_compile_options(${target} PRIVATE -ffp-contract=off -fno-trapping-math -fno-math-errno -Wall)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  # The kernels join conditions with & on purpose, to spare a branch.
  target_compile_options(${target} PRIVATE
    -Wno-bitwise-instead-of-logical -Wno-bitwise-conditional-parentheses)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES aarch64)
  # Its notes are about linking with what older versions of GCC compiled.
  target_compile_options(${target} PRIVATE -Wno-psabi)
endif()

# Nearly every source reads these headers, and compiling them once gives the same machine code
# sooner. A unity build reads them only once anyway, and ccache would not cache such a build.
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_CXX_COMPILER_ID STREQUAL GNU
   AND NOT CMAKE_UNITY_BUILD AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  target_precompile_headers(${target} PRIVATE <algorithm> <array> <cmath> <functional> <memory>
    <numeric> <optional> <span> <stdexcept> <string> <variant> <vector>)
endif()

if(MINGW)
  # Users have none of the compiler's DLLs.
  target_link_options(${target} PRIVATE -static)
  # GCC spills AVX registers as if Windows aligned the stack for them (its bug 54412).
  target_compile_options(${target} PRIVATE
    $<$<CXX_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move,-mbig-obj>)
endif()
if(WOODLOT_PORTABLE)
  target_compile_definitions(${target} PRIVATE WOODLOT_PORTABLE)
endif()
if(WOODLOT_THREAD_MODEL)
  set_source_files_properties(cpp/bindings/module.cpp cpp/cpu/runtime/thread_pool.cpp PROPERTIES
    COMPILE_DEFINITIONS WOODLOT_THREAD_MODEL INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/benchmarks)
endif()
if(WOODLOT_SANITIZE)
  target_compile_options(${target} PRIVATE
    -fsanitize=${WOODLOT_SANITIZE} -fno-sanitize-recover=all -g1)
  target_link_options(${target} PRIVATE -fsanitize=${WOODLOT_SANITIZE})
endif()
