// All the kernels, as the one unit that NVRTC compiles when a card is first used. Every function
// that they include is compiled for the card, without a mark.
#define WOODLOT_KERNELS

// clang-format off
#include "cuda/kernels/standard_library.hpp"
// clang-format on

#include "cuda/kernels/histograms.cu"
#include "cuda/kernels/leaves.cu"
#include "cuda/kernels/scores.cu"
#include "cuda/kernels/splits.cu"
