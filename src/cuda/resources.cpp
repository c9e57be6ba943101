#include "src/cuda/resources.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>
#include <thread>
#include <tuple>

#include "src/cuda/device_finder.hpp"
#include "src/cuda/runtime.hpp"
#include "src/support/catching.hpp"

namespace rowpool::detail::gpu {
namespace {

/// CUDA reports device 0 also for a thread that has never chosen one.
thread_local bool has_chosen_device = false;

status run_relaxed(const std::function<status()>& body) {
  const relaxed_capture relaxed;
  return body();
}

status switch_and_run(int device, const std::function<status()>& body) {
  ROWPOOL_TRY(checked(cudaSetDevice(device), "use the CUDA device"));
  return catching([&] { return run_relaxed(body); });
}

/// `create` fills in a handle of the current device, and `destroy` takes it.
template <class T, class Create, class Destroy>
result<std::shared_ptr<T>> make_shared_handle(std::string_view action, const Create& create,
                                              Destroy destroy) {
  const result<int> device = current_device_number();
  ROWPOOL_TRY(device.status());
  note_device_in_use(*device);
  const relaxed_capture relaxed;
  T* handle = nullptr;
  ROWPOOL_TRY(checked(create(&handle), action));
  return std::shared_ptr<T>(handle, [destroy, owner = *device, made = fork_detector()](T* done) {
    if (!made.in_child()) {
      std::ignore = on_device(owner, [&] { return checked(destroy(done), "free a resource"); });
    }
  });
}

template <class Allocate, class Release>
result<shared_bytes> make_memory(std::string_view verb, std::size_t bytes, const Allocate& allocate,
                                 const Release& release) {
  const auto create = [&](std::byte** memory) {
    // At least a byte, so that an empty table has an address like any other.
    return allocate(reinterpret_cast<void**>(memory), std::max<std::size_t>(bytes, 1));
  };
  return make_shared_handle<std::byte>(concat(verb, " ", bytes, " bytes"), create, release);
}

}  // namespace

relaxed_capture::relaxed_capture() {
  if (cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
      cudaThreadExchangeStreamCaptureMode(&mode) == cudaSuccess) {
    previous_mode_ = mode;
  }
}

relaxed_capture::~relaxed_capture() {
  if (previous_mode_ >= 0) {
    auto mode = static_cast<cudaStreamCaptureMode>(previous_mode_);
    static_cast<void>(cudaThreadExchangeStreamCaptureMode(&mode));
  }
}

result<int> current_device_number() {
  int number = 0;
  ROWPOOL_TRY(checked(cudaGetDevice(&number), "find the current CUDA device"));
  has_chosen_device = has_chosen_device || number != 0;
  return number;
}

status on_device(int device, const std::function<status()>& body) {
  const result<int> before = current_device_number();
  ROWPOOL_TRY(before.status());
  if (*before == device) {
    return run_relaxed(body);
  }
  if (!has_chosen_device) {
    // Switching back would make a context on device 0, and staying would move the caller's work.
    return catching([&] {
      status outcome;
      std::thread([&] { outcome = switch_and_run(device, body); }).join();
      return outcome;
    });
  }
  const status outcome = switch_and_run(device, body);
  const status restored = checked(cudaSetDevice(*before), "use the CUDA device");
  return outcome ? restored : outcome;
}

status check_not_inherited(const fork_detector& made, std::string_view what) {
  return made.in_child()
             ? fail(errc::unsupported, "cannot use ", what,
                    " that the parent made before a fork; CUDA does not work in a child")
             : status{};
}

result<shared_bytes> allocate_on_device(std::size_t bytes) {
  const auto allocate = [](void** memory, std::size_t size) { return cudaMalloc(memory, size); };
  return make_memory("allocate", bytes, allocate, &cudaFree);
}

result<shared_bytes> allocate_pinned(std::size_t bytes) {
  const auto allocate = [](void** memory, std::size_t size) {
    return cudaHostAlloc(memory, size, cudaHostAllocPortable);
  };
  return make_memory("pin", bytes, allocate, &cudaFreeHost);
}

result<shared_stream> make_stream() {
  const auto create = [](cudaStream_t* stream) {
    return cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
  };
  return make_shared_handle<CUstream_st>("make a stream", create, cudaStreamDestroy);
}

result<shared_bytes> allocate_in_order(cudaStream_t stream, std::size_t bytes) {
  // Some devices have no memory pools.
  auto pooled = std::make_shared<bool>(true);
  const auto allocate = [&](void** memory, std::size_t size) {
    const cudaError_t code = cudaMallocAsync(memory, size, stream);
    *pooled = code != cudaErrorNotSupported;
    return *pooled ? code : (forget_last_error(), cudaMalloc(memory, size));
  };
  return make_memory("allocate", bytes, allocate, [stream, pooled](void* memory) {
    return *pooled ? cudaFreeAsync(memory, stream) : cudaFree(memory);
  });
}

}  // namespace rowpool::detail::gpu
