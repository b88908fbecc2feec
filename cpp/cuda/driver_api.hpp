// The part of NVIDIA's driver API that Woodlot uses. It is declared here so that building needs no
// toolkit. The tests compare it with NVIDIA's cuda.h.
#pragma once

#include <cstddef>

// Each function returns 0, or the number of an error. Handles and addresses on the card are void*.
#define WOODLOT_DRIVER_FUNCTIONS(F)                                                              \
  F(cuInit, unsigned)                                                                            \
  F(cuDriverGetVersion, int*)                                                                    \
  F(cuGetErrorName, int, const char**)                                                           \
  F(cuGetErrorString, int, const char**)                                                         \
  F(cuDeviceGetCount, int*)                                                                      \
  F(cuDeviceGet, int*, int)                                                                      \
  F(cuDeviceGetName, char*, int, int)                                                            \
  F(cuDeviceGetAttribute, int*, int, int)                                                        \
  F(cuDevicePrimaryCtxRetain, void**, int)                                                       \
  F(cuCtxPushCurrent_v2, void*)                                                                  \
  F(cuCtxPopCurrent_v2, void**)                                                                  \
  F(cuModuleLoadData, void**, const void*)                                                       \
  F(cuModuleGetFunction, void**, void*, const char*)                                             \
  F(cuFuncSetAttribute, void*, int, int)                                                         \
  F(cuMemGetInfo_v2, std::size_t*, std::size_t*)                                                 \
  F(cuMemAlloc_v2, void**, std::size_t)                                                          \
  F(cuMemFree_v2, void*)                                                                         \
  F(cuMemAllocHost_v2, void**, std::size_t)                                                      \
  F(cuMemFreeHost, void*)                                                                        \
  F(cuMemsetD8Async, void*, unsigned char, std::size_t, void*)                                   \
  F(cuMemcpyHtoDAsync_v2, void*, const void*, std::size_t, void*)                                \
  F(cuMemcpyDtoHAsync_v2, void*, const void*, std::size_t, void*)                                \
  F(cuStreamCreate, void**, unsigned)                                                            \
  F(cuStreamDestroy_v2, void*)                                                                   \
  F(cuStreamSynchronize, void*)                                                                  \
  F(cuLaunchKernel, void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    void*, void**, void**)

namespace woodlot::cuda {

struct DriverApi {
#define WOODLOT_DECLARE(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  WOODLOT_DRIVER_FUNCTIONS(WOODLOT_DECLARE)
#undef WOODLOT_DECLARE

  static constexpr int kOutOfMemory = 2, kNotInitialized = 3, kNoDevice = 100;
  static constexpr int kCapabilityMajor = 75, kCapabilityMinor = 76;
  static constexpr int kMostDynamicSharedBytes = 8;
  static constexpr unsigned kNonBlockingStream = 1;
};

}  // namespace woodlot::cuda
