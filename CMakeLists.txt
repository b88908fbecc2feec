cmake_minimum_required(VERSION 3.22)
project(woodlot LANGUAGES CXX)

option(WOODLOT_PORTABLE "Compile the portable kernels alone, as a machine without x86 does" OFF)
set(WOODLOT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
find_package(Threads REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
nanobind_add_module(_core NOMINSIZE ${sources})
target_include_directories(_core PRIVATE cpp)
target_link_libraries(_core PRIVATE Threads::Threads)
# Fusing a multiply with an add would make results depend on the CPU. The other two flags change
# no result, and let loops with comparisons vectorise.
target_compile_options(_core PRIVATE -ffp-contract=off -fno-trapping-math -fno-math-errno -Wall)

if(WOODLOT_PORTABLE)
  target_compile_definitions(_core PRIVATE WOODLOT_PORTABLE)
endif()
if(WOODLOT_SANITIZE)
  target_compile_options(_core PRIVATE -fsanitize=${WOODLOT_SANITIZE} -fno-sanitize-recover=all -g1)
  target_link_options(_core PRIVATE -fsanitize=${WOODLOT_SANITIZE})
endif()

install(TARGETS _core LIBRARY DESTINATION woodlot)
