#include "src/cuda/runtime.hpp"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <rowpool/backend/cuda_executor.hpp>

#include "src/cuda/device_finder.hpp"
#include "src/cuda/loading.hpp"

namespace rowpool {
namespace detail::gpu {
namespace {

std::string version_name(int version) { return concat(version / 1000, ".", version % 1000 / 10); }

status missing_driver() {
  int driver = 0;
  static_cast<void>(cudaDriverGetVersion(&driver));
  const std::string needed = version_name(CUDART_VERSION);
  if (driver == 0) {
    return fail(errc::unsupported, "no NVIDIA driver was found; install one for CUDA ", needed,
                " (in a container, pass the GPU through), or use the CPU");
  }
  return fail(errc::unsupported, "the NVIDIA driver is for CUDA ", version_name(driver),
              " and this build needs ", needed,
              "; update the driver, or build with an older CUDA Toolkit");
}

status missing_kernels() {
  int number = 0;
  cudaDeviceProp device{};
  static_cast<void>(cudaGetDevice(&number));
  static_cast<void>(cudaGetDeviceProperties(&device, number));
  const int architecture = 10 * device.major + device.minor;
  return fail(errc::unsupported, "CUDA device ", number, ", ",
              static_cast<const char*>(device.name), ", is sm_", architecture,
              " and this build has kernels for " ROWPOOL_CUDA_ARCHITECTURES
              "; build with -DCMAKE_CUDA_ARCHITECTURES=",
              architecture, architecture < 75 ? " and CUDA 12" : "");
}

ROWPOOL_COLD status explain(cudaError_t code, std::string_view action) {
  switch (code) {
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
    case cudaErrorUnsupportedPtxVersion: return missing_driver();
    case cudaErrorNoDevice:
      return fail(errc::unsupported,
                  "the NVIDIA driver finds no CUDA device; check nvidia-smi and "
                  "CUDA_VISIBLE_DEVICES, or use the CPU");
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction: return missing_kernels();
    case cudaErrorMemoryAllocation:
      return fail(errc::out_of_memory, "cannot ", action, ": the device has too little memory");
    default:
      return fail(errc::device_error, "cannot ", action, ": ", cudaGetErrorString(code), " (",
                  cudaGetErrorName(code), ")");
  }
}

cudaError_t query_capture(cudaStream_t stream, cudaStreamCaptureStatus& capture) {
  const cudaError_t code = cudaStreamIsCapturing(stream, &capture);
  if (code != cudaSuccess) {
    forget_last_error();
  }
  return code;
}

bool is_tied_to_capture(cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  const cudaError_t code = query_capture(stream, capture);
  return code == cudaSuccess ? capture != cudaStreamCaptureStatusNone
                             : code == cudaErrorStreamCaptureImplicit;
}

/// Small enough to be atomic without a lock, which a child of `fork` could find held.
struct alignas(8) device_attributes {
  std::int32_t multiprocessors = 0;
  std::int16_t architecture = 0;
  std::int16_t reads_pageable_memory = 0;
};

status query_device(int number, device_attributes& found) {
  int major = 0;
  int minor = 0;
  int multiprocessors = 0;
  int pageable = 0;
  for (const auto& [value, attribute] : {std::pair(&major, cudaDevAttrComputeCapabilityMajor),
                                         {&minor, cudaDevAttrComputeCapabilityMinor},
                                         {&multiprocessors, cudaDevAttrMultiProcessorCount},
                                         {&pageable, cudaDevAttrPageableMemoryAccess}}) {
    ROWPOOL_TRY(checked(cudaDeviceGetAttribute(value, attribute, number), "query the CUDA device"));
  }
  found = {multiprocessors, static_cast<std::int16_t>(10 * major + minor),
           static_cast<std::int16_t>(pageable)};
  return {};
}

launch_choices current_choices;

}  // namespace

status checked(cudaError_t code, std::string_view action) {
  if (code == cudaSuccess) {
    return {};
  }
  status failure = explain(code, action);
  // It is reported here, so the caller's next cudaGetLastError() must not find it too.
  forget_last_error();
  return failure;
}

void override_choices(const std::optional<launch_choices>& choices) {
  current_choices = choices.value_or(launch_choices{});
}

result<device_state> current_device_state() {
  static std::array<std::atomic<device_attributes>, most_cached_devices> known;
  const result<int> number = current_device_number();
  ROWPOOL_TRY(number.status());
  std::atomic<device_attributes> unknown;
  std::atomic<device_attributes>& cached =
      *number < most_cached_devices ? known.data()[*number] : unknown;
  device_attributes found = cached;
  if (found.multiprocessors == 0) {
    ROWPOOL_TRY(query_device(*number, found));
    cached = found;
  }
  note_device_in_use(*number);
  return device_state{*number,
                      {found.architecture, found.multiprocessors, current_choices},
                      found.reads_pageable_memory != 0};
}

result<cudaPointerAttributes> attributes_of(const void* pointer) {
  cudaPointerAttributes found{};
  if (pointer != nullptr) {
    ROWPOOL_TRY(checked(cudaPointerGetAttributes(&found, pointer), "look a pointer up"));
  }
  return found;
}

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  return query_capture(stream, capture) == cudaSuccess && capture != cudaStreamCaptureStatusNone;
}

status check_not_capturing(cudaStream_t stream, std::string_view what) {
  if (!is_tied_to_capture(stream)) {
    return {};
  }
  return invalid(what, " allocates and waits, which ",
                 is_capturing(stream)
                     ? "a stream that is being captured does not allow"
                     : "the legacy default stream does not allow while a blocking stream is being "
                       "captured; use another stream");
}

status wait_for(cudaStream_t stream) {
  const relaxed_capture relaxed;
  return checked(cudaStreamSynchronize(stream), "wait for the stream");
}

status reach::check_reach(std::string_view name, const void* pointer) const {
  if (pointer == nullptr) {
    return {};
  }
  cudaPointerAttributes found{};
  ROWPOOL_TRY(checked(cudaPointerGetAttributes(&found, pointer), "look a pointer up"));
  if (found.type == cudaMemoryTypeUnregistered) {
    // What a graph allocates for itself has no memory behind it until the graph runs.
    return device.reads_pageable_memory || (stream != nullptr && is_capturing(stream))
               ? status{}
               : invalid(name, " is not in device, managed or pinned memory, so CUDA device ",
                         device.number, " cannot reach it");
  }
  if (found.devicePointer == pointer || found.type == cudaMemoryTypeManaged ||
      (found.type == cudaMemoryTypeDevice && found.device == device.number)) {
    return {};
  }
  // The address is that of the thread's context, and a new thread may have none yet.
  ROWPOOL_TRY(checked(cudaSetDevice(device.number), "use the CUDA device"));
  ROWPOOL_TRY(checked(cudaPointerGetAttributes(&found, pointer), "look a pointer up"));
  if (found.devicePointer == pointer) {
    return {};
  }
  return found.type == cudaMemoryTypeDevice
             ? invalid(name, " is on CUDA device ", found.device, ", which device ", device.number,
                       " has no peer access to")
             : invalid(name,
                       " is pinned, but has another address on the device; pass the one from "
                       "cudaHostGetDevicePointer()");
}

}  // namespace detail::gpu

result<cuda::device_info> cuda::current_device() {
  const auto state = detail::gpu::current_device_state();
  ROWPOOL_TRY(state.status());
  ROWPOOL_TRY(detail::gpu::load_kernels(state->number));
  cudaDeviceProp properties{};
  ROWPOOL_TRY(detail::gpu::checked(cudaGetDeviceProperties(&properties, state->number),
                                   "query the CUDA device"));
  return device_info{state->number, properties.name, state->traits.architecture,
                     state->traits.multiprocessors};
}

}  // namespace rowpool
