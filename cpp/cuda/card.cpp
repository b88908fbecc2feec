#include "cuda/card.hpp"

namespace woodlot::cuda {
namespace {

constexpr int kOldestDriver = 12'000, kLeastCapability = 75;

std::string dotted(int major, int minor) {
  return std::to_string(major) + "." + std::to_string(minor);
}

[[noreturn]] void refuse_driver(const std::string& fault) {
  throw DeviceError("The NVIDIA driver is too old: " + fault +
                    ". Woodlot needs one for CUDA 12 or later, which is release 525 or later.");
}

}  // namespace

Card::Card(const std::function<void*(const char*)>& find, int number) {
#define WOODLOT_FIND(name, ...)                                   \
  api_.name = reinterpret_cast<decltype(api_.name)>(find(#name)); \
  if (api_.name == nullptr) refuse_driver("it lacks " #name);
  WOODLOT_DRIVER_FUNCTIONS(WOODLOT_FIND)
#undef WOODLOT_FIND
  start_driver();
  choose_card(number);
}

void Card::start_driver() {
  check(api_.cuDriverGetVersion(&driver_version_));
  if (driver_version_ < kOldestDriver) {
    refuse_driver("it is for CUDA " + dotted(driver_version_ / 1000, driver_version_ % 1000 / 10));
  }
  const int status = api_.cuInit(0);
  if (status == DriverApi::kNoDevice) {
    throw DeviceError(
        "The NVIDIA driver finds no card. If there is one, see CUDA_VISIBLE_DEVICES.");
  }
  check(status);
}

void Card::choose_card(int number) {
  int n_cards, device, major, minor;
  check(api_.cuDeviceGetCount(&n_cards));
  if (number >= n_cards) {
    throw DeviceError("There is no card 'cuda:" + std::to_string(number) + "'. The driver finds " +
                      std::to_string(n_cards) + ", and numbers them from 0.");
  }
  check(api_.cuDeviceGet(&device, number));
  char name[256];
  check(api_.cuDeviceGetName(name, sizeof name, device));
  name_ = name;
  check(api_.cuDeviceGetAttribute(&major, DriverApi::kCapabilityMajor, device));
  check(api_.cuDeviceGetAttribute(&minor, DriverApi::kCapabilityMinor, device));
  capability_ = 10 * major + minor;
  if (capability_ < kLeastCapability) {
    throw DeviceError(name_ + " is too old: its compute capability is " + dotted(major, minor) +
                      ", and Woodlot needs 7.5 or more.");
  }
  check(api_.cuDevicePrimaryCtxRetain(&context_, device));
}

void Card::load(const std::string& image) {
  call(&DriverApi::cuModuleLoadData, &module_, image.c_str());
}

void* Card::kernel(const char* name, unsigned shared_bytes) {
  const std::lock_guard lock(mutex_);
  if (const auto found = kernels_.find(name); found != kernels_.end()) return found->second;
  void* function;
  call(&DriverApi::cuModuleGetFunction, &function, module_, name);
  call(&DriverApi::cuFuncSetAttribute, function, DriverApi::kMostDynamicSharedBytes, shared_bytes);
  return kernels_[name] = function;
}

void Card::check(int status) const {
  if (status == 0) return;
  if (status == DriverApi::kNotInitialized) {
    throw DeviceError(
        "The NVIDIA driver cannot start in this process. That happens in a process that was forked "
        "from one that had used CUDA. Start new processes with the 'spawn' method.");
  }
  if (status == DriverApi::kOutOfMemory) {
    throw DeviceError(name_ + " has too little free memory. Stop other programs that use it.");
  }
  const char *error = nullptr, *meaning = nullptr;
  api_.cuGetErrorName(status, &error);
  api_.cuGetErrorString(status, &meaning);
  throw DeviceError(name_ + " failed with " + (error ? error : "error " + std::to_string(status)) +
                    ": " + (meaning ? meaning : "its cause is unknown") +
                    ". Start a new process before you use the card again.");
}

}  // namespace woodlot::cuda
