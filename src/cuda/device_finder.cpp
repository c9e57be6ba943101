// Finds the GPU that has an array, for rowpool::io.

#include "src/cuda/device_finder.hpp"

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <set>

#include <rowpool/backend/cuda_executor.hpp>
#include <rowpool/backend/detail/device_finder.hpp>

#include "src/cuda/resources.hpp"
#include "src/cuda/runtime.hpp"

namespace rowpool::detail::gpu {
namespace {

constexpr int most_devices = 64;

/// A bit for each device that this process has used, and whether its parent had used any.
std::atomic<std::uint64_t> devices_in_use = 0;
std::atomic<bool> parent_used_cuda = false;

class cuda_finder final : public device_finder {
 public:
  result<const device*> await(const void* data, bool host_can_read) override {
    const std::uint64_t in_use = devices_in_use;
    if (in_use == 0 && (host_can_read || parent_used_cuda)) {
      return nullptr;
    }
    const result<cudaPointerAttributes> found = attributes_of(data);
    ROWPOOL_TRY(found.status());
    if (found->type == cudaMemoryTypeUnregistered) {
      return nullptr;
    }
    // Any device may be using pinned or managed memory.
    for (int device = 0; device < most_devices && found->type != cudaMemoryTypeDevice; ++device) {
      ROWPOOL_TRY((in_use >> device & 1) != 0 ? drain(device) : status{});
    }
    ROWPOOL_TRY(drain(found->device));
    // A copy leaves managed pages where they are, unlike a read by the host.
    return found->type == cudaMemoryTypeHost ? nullptr : queue_of(found->device);
  }

 private:
  result<const device*> queue_of(int number) {
    std::shared_ptr<device>& queue = queues_[number];
    if (!queue) {
      ROWPOOL_TRY(on_device(number, [&] {
        const auto made = device_of(cuda::executor()).open_queue();
        queue = made ? *made : nullptr;
        return made.status();
      }));
    }
    return queue.get();
  }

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
  std::map<int, std::shared_ptr<device>> queues_;
};

// Every program that uses this library links this file, through `note_device_in_use`.
[[maybe_unused]] const bool registered = [] {
  make_device_finder = []() -> std::unique_ptr<device_finder> {
    return std::make_unique<cuda_finder>();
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
