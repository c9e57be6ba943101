// Copies between device memory and files, for rowpool::io.

#include "src/cuda/device_copier.hpp"

#include <cstdint>
#include <map>
#include <set>

#include <rowpool/backend/detail/device_copier.hpp>

#include "src/cuda/copies.hpp"
#include "src/cuda/resources.hpp"
#include "src/cuda/runtime.hpp"

namespace rowpool::detail::gpu {
namespace {

constexpr int most_devices = 64;

/// A bit for each device that this process has used, and whether its parent had used any.
std::atomic<std::uint64_t> devices_in_use = 0;
std::atomic<bool> parent_used_cuda = false;

class cuda_copier final : public device_copier {
 public:
  result<int> await(const void* data, bool host_can_read) override {
    const std::uint64_t in_use = devices_in_use;
    if (in_use == 0 && (host_can_read || parent_used_cuda)) {
      return no_device;
    }
    const result<cudaPointerAttributes> found = attributes_of(data);
    ROWPOOL_TRY(found.status());
    if (found->type == cudaMemoryTypeUnregistered) {
      return no_device;
    }
    // Any device may be using pinned or managed memory.
    for (int device = 0; device < most_devices && found->type != cudaMemoryTypeDevice; ++device) {
      ROWPOOL_TRY((in_use >> device & 1) != 0 ? drain(device) : status{});
    }
    ROWPOOL_TRY(drain(found->device));
    // A copy leaves managed pages where they are, unlike a read by the host.
    return found->type == cudaMemoryTypeHost ? no_device : found->device;
  }

  status copy(int device, const strided_copy& rows) override {
    return on_device(device, [&]() -> status {
      shared_stream& stream = streams_[device];
      if (!stream) {
        const result<shared_stream> made = make_stream();
        ROWPOOL_TRY(made.status());
        stream = *made;
      }
      const status queued = queue_copy(stream.get(), rows);
      const status done = wait_for(stream.get());
      return queued ? done : queued;
    });
  }

 private:
  /// The call names no stream, so it waits for all. `cudaDeviceSynchronize` would invalidate
  /// another thread's capture even in relaxed mode, while `cudaFree` waits just as long and does
  /// not.
  status drain(int device) {
    if (!drained_.insert(device).second) {
      return {};
    }
    return on_device(device, [] {
      void* memory = nullptr;
      ROWPOOL_TRY(checked(cudaMalloc(&memory, 1), "allocate a byte"));
      return checked(cudaFree(memory), "wait for the device");
    });
  }

  std::set<int> drained_;
  std::map<int, shared_stream> streams_;
};

// Every program that uses this library links this file, through `note_device_in_use`.
[[maybe_unused]] const bool registered = [] {
  make_device_copier = []() -> std::unique_ptr<device_copier> {
    return std::make_unique<cuda_copier>();
  };
  return true;
}();

}  // namespace

void note_device_in_use(int device) {
  const std::uint64_t bit = device < most_devices ? std::uint64_t{1} << device : 0;
  if ((devices_in_use & bit) == 0) {
    static const fork_hook forget_devices([] {
      if (devices_in_use.exchange(0) != 0) {
        parent_used_cuda = true;
      }
    });
    devices_in_use |= bit;
  }
}

}  // namespace rowpool::detail::gpu
