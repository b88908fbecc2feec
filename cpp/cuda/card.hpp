// A GPU, through the driver's own library.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>

#include "cuda/driver_api.hpp"

namespace woodlot::cuda {

// The card cannot be used, or cannot finish the fit.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A card stays open, with its kernels loaded, until the process ends. Any thread may use it.
class Card {
 public:
  // `find` gives the address of one of the driver's functions, or null.
  Card(const std::function<void*(const char* name)>& find, int number);
  Card(const Card&) = delete;

  const std::string& name() const { return name_; }
  int capability() const { return capability_; }  // such as 75 for sm_75
  int driver_version() const { return driver_version_; }

  // Takes the compiled kernels, as a cubin or as PTX.
  void load(const std::string& image);

  // Returns a kernel's handle, once it may have this much shared memory.
  void* kernel(const char* name, unsigned shared_bytes);

  // Calls one of the driver's functions on this card, and returns its status. The thread's own
  // context, which another library may rely on, is left as it was.
  template <class Function, class... Arguments>
  int attempt(Function DriverApi::* function, Arguments... arguments) const {
    if (const int status = api_.cuCtxPushCurrent_v2(context_)) return status;
    const int status = (api_.*function)(arguments...);
    void* popped;
    api_.cuCtxPopCurrent_v2(&popped);
    return status;
  }

  // Does the same, but throws DeviceError unless the call succeeds.
  template <class Function, class... Arguments>
  void call(Function DriverApi::* function, Arguments... arguments) const {
    check(attempt(function, arguments...));
  }

  void check(int status) const;

 private:
  void start_driver();
  void choose_card(int number);

  DriverApi api_;
  std::string name_ = "The NVIDIA driver";
  int driver_version_ = 0, capability_ = 0;
  void *context_ = nullptr, *module_ = nullptr;
  std::mutex mutex_;
  std::map<std::string, void*, std::less<>> kernels_;
};

}  // namespace woodlot::cuda
