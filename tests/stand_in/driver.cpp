// A stand-in for libcuda.so.1, with the types of NVIDIA's cuda.h. Work is put off until the host
// waits for it, so a host that does not wait gets the wrong answer. docs/contributing.md lists the
// environment variables that change the card.
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop
#include <unistd.h>

#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "cuda/driver_api.hpp"
#include "emulator.hpp"

struct CUctx_st {};
struct CUmod_st {};
struct CUstream_st {
  std::vector<std::function<void()>> queue;
};

namespace {

using Api = woodlot::cuda::DriverApi;

// Woodlot declares the functions itself. Each argument must be passed as cuda.h's is.
template <class... Ours, class... Theirs>
constexpr bool agree(int (*Api::*)(Ours...), CUresult (*)(Theirs...)) {
  return ((sizeof(Ours) == sizeof(Theirs) && std::is_scalar_v<Theirs>) && ...);
}
#define CHECK_TYPES(name, ...) static_assert(agree(&Api::name, name));
WOODLOT_DRIVER_FUNCTIONS(CHECK_TYPES)
static_assert(Api::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY &&
              Api::kNoDevice == CUDA_ERROR_NO_DEVICE &&
              Api::kNotInitialized == CUDA_ERROR_NOT_INITIALIZED &&
              Api::kCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR &&
              Api::kCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR &&
              Api::kMostDynamicSharedBytes == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
              Api::kNonBlockingStream == CU_STREAM_NON_BLOCKING);

std::mutex mutex;
pid_t process;
CUctx_st context;
CUmod_st module;
thread_local int n_contexts;
std::map<const char*, size_t, std::greater<>> page_locked;
std::string last_fault;
int64_t n_streams, n_waits;

int64_t setting(const char* name, int64_t usual) {
  const char* const value = std::getenv(name);
  return value != nullptr ? std::atoll(value) : usual;
}

size_t capacity() { return setting("STAND_IN_MEMORY", 8'000'000'000); }
void* address_of(CUdeviceptr pointer) { return reinterpret_cast<void*>(pointer); }

bool is_page_locked(const void* pointer) {
  const auto found = page_locked.lower_bound(static_cast<const char*>(pointer));
  return found != page_locked.end() && pointer < found->first + found->second;
}

void require(bool holds, const char* fault) {
  if (!holds) throw emulator::Fault(fault);
}

// Does the work of a function that needs a context.
template <class Work>
CUresult in_context(Work work) {
  if (process != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
  if (n_contexts == 0) return CUDA_ERROR_INVALID_CONTEXT;
  const std::lock_guard lock(mutex);
  try {
    if constexpr (std::is_void_v<decltype(work())>) {
      return work(), CUDA_SUCCESS;
    } else {
      return work();
    }
  } catch (const emulator::Fault& fault) {
    emulator::open_memory(false);
    last_fault = fault.what();
    return CUDA_ERROR_LAUNCH_FAILED;
  }
}

void drain(CUstream stream) {
  if (stream->queue.empty()) return;
  ++n_waits;
  emulator::open_memory(true);
  for (const auto& work : std::exchange(stream->queue, {})) work();
  emulator::open_memory(false);
}

void check_range(CUdeviceptr pointer, size_t bytes) {
  require(emulator::is_allocated(address_of(pointer), bytes), "a copy out of bounds");
}

}  // namespace

extern "C" {

// These three are for the tests.
[[gnu::visibility("default")]] int stand_in_argument_size(const char* name) {
  return emulator::find_kernel(name)->argument_size;
}
[[gnu::visibility("default")]] int64_t stand_in_waits() { return n_waits; }
[[gnu::visibility("default")]] int64_t stand_in_held() {
  return emulator::bytes_held() + page_locked.size() + n_streams;
}

CUresult cuInit(unsigned) {
  if (process != 0 && process != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
  process = getpid();
  return setting("STAND_IN_CARDS", 1) > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

// From 12.9 on, NVRTC asks the driver for its cache of compiled code.
CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuDriverGetVersion(int* version) {
  return *version = setting("STAND_IN_VERSION", 12'000), CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_LAUNCH_FAILED ? "CUDA_ERROR_LAUNCH_FAILED" : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_LAUNCH_FAILED ? last_fault.c_str() : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  return *count = setting("STAND_IN_CARDS", 1), CUDA_SUCCESS;
}
CUresult cuDeviceGet(CUdevice* device, int number) { return *device = number, CUDA_SUCCESS; }

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return std::snprintf(name, size, "Emulated card %d", device), CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  const int capability = setting("STAND_IN_CAPABILITY", 75);
  *value =
      attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? capability / 10 : capability % 10;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* out, CUdevice) {
  return *out = &context, CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext given) {
  return given == &context ? (++n_contexts, CUDA_SUCCESS) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxPopCurrent(CUcontext* out) { return --n_contexts, *out = &context, CUDA_SUCCESS; }

CUresult cuModuleLoadData(CUmodule* out, const void* image) {
  return in_context([=] {
    const char* const text = static_cast<const char*>(image);
    require(std::strncmp(text, "\177ELF", 4) == 0 || std::strstr(text, "\n.version "),
            "an image that is neither a cubin nor PTX");
    *out = &module;
  });
}

CUresult cuModuleGetFunction(CUfunction* out, CUmodule given, const char* name) {
  return in_context([=] {
    *out = reinterpret_cast<CUfunction>(emulator::find_kernel(name));
    require(given == &module && *out != nullptr, "an unknown kernel");
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute, int bytes) {
  return in_context([=] {
    require(unsigned(bytes) <= emulator::kMostSharedBytes, "too much shared memory");
    reinterpret_cast<emulator::Kernel*>(function)->most_shared_bytes = bytes;
  });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return in_context(
      [=] { *free = (*total = capacity()) - std::min(capacity(), emulator::bytes_held()); });
}

CUresult cuMemAlloc(CUdeviceptr* out, size_t bytes) {
  return in_context([=] {
    require(bytes > 0, "an empty allocation");
    if (emulator::bytes_held() + bytes > capacity()) return CUDA_ERROR_OUT_OF_MEMORY;
    *out = reinterpret_cast<CUdeviceptr>(emulator::allocate(bytes));
    return CUDA_SUCCESS;
  });
}

CUresult cuMemFree(CUdeviceptr pointer) {
  return in_context(
      [=] { require(emulator::release(address_of(pointer)), "a release of no array"); });
}

CUresult cuMemAllocHost(void** out, size_t bytes) {
  return in_context([=] { page_locked[static_cast<char*>(*out = std::malloc(bytes))] = bytes; });
}

CUresult cuMemFreeHost(void* memory) {
  return in_context([=] { page_locked.erase(static_cast<char*>(memory)), std::free(memory); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return in_context([=] {
    check_range(to, bytes);
    stream->queue.push_back([=] { std::memset(address_of(to), value, bytes); });
  });
}

// As with NVIDIA's driver, only a copy from page-locked memory is sure not to wait.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return in_context([=] {
    check_range(to, bytes);
    stream->queue.push_back([=] { std::memcpy(address_of(to), from, bytes); });
    if (!is_page_locked(from)) drain(stream);
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return in_context([=] {
    check_range(from, bytes);
    stream->queue.push_back([=] { std::memcpy(to, address_of(from), bytes); });
  });
}

CUresult cuStreamCreate(CUstream* out, unsigned) {
  return in_context([=] { *out = new CUstream_st, ++n_streams; });
}

CUresult cuStreamDestroy(CUstream stream) {
  return in_context([=] { delete stream, --n_streams; });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return in_context([=] { drain(stream); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned x, unsigned y, unsigned z, unsigned threads,
                        unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void**) {
  return in_context([=] {
    const auto* const kernel = reinterpret_cast<emulator::Kernel*>(function);
    require(x - 1 < INT32_MAX && y - 1 < 65'535 && z - 1 < 65'535, "a bad grid size");
    require(threads % 32 == 0 && threads - 1 < std::min(kernel->most_threads, 1024U) &&
                threads_y == 1 && threads_z == 1,
            "a bad block size");
    require(shared_bytes <= kernel->most_shared_bytes, "more shared memory than was asked for");
    const char* const first = static_cast<const char*>(arguments[0]);
    const emulator::Launch launch{
        kernel, {x, y, z}, threads, shared_bytes, {first, first + kernel->argument_size}};
    stream->queue.push_back([launch] { emulator::run(launch); });
  });
}
}
