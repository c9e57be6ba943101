// Moves a tiered table's rows on a stream of its own, beside the caller's lookups.

#include <mutex>

#include <rowpool/cuda.hpp>
#include <rowpool/detail/row_mover.hpp>

#include "src/cuda/runtime.hpp"

namespace rowpool::detail {
namespace gpu {
namespace {

class device_mover final : public row_mover {
 public:
  device_mover(int device, cudaStream_t callers) : device_(device), callers_(callers) {}

  status start() {
    cudaStream_t stream = nullptr;
    ROWPOOL_TRY(
        checked(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream"));
    stream_.reset(stream, cudaStreamDestroy);
    cudaEvent_t event = nullptr;
    ROWPOOL_TRY(checked(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "make an event"));
    fence_.reset(event, cudaEventDestroy);
    return fence();
  }

  [[nodiscard]] bool is_device() const override { return true; }

  result<shared_bytes> allocate(std::size_t bytes) override {
    return with_device([&] {
      return backend<cuda::executor>::allocate(cuda::executor(stream_.get()), bytes, false);
    });
  }

  result<shared_bytes> allocate_staging(std::size_t bytes) override {
    return with_device([&]() -> result<shared_bytes> {
      void* memory = nullptr;
      ROWPOOL_TRY(
          checked(cudaHostAlloc(&memory, std::max<std::size_t>(bytes, 1), cudaHostAllocPortable),
                  concat("pin ", bytes, " bytes")));
      return shared_bytes(static_cast<std::byte*>(memory), cudaFreeHost);
    });
  }

  status fence() override {
    return with_device([&] {
      const std::lock_guard lock(fence_mutex_);
      return checked(cudaEventRecord(fence_.get(), callers_), "record an event");
    });
  }

  status fetch(void* to, const void* from, std::size_t bytes) override {
    return with_device([&]() -> status {
      cudaPointerAttributes found{};
      if (bytes == 0) {
        return {};
      }
      ROWPOOL_TRY(checked(cudaPointerGetAttributes(&found, from), "look a pointer up"));
      if (found.type == cudaMemoryTypeDevice || found.type == cudaMemoryTypeManaged) {
        return copy_and_wait(callers_, to, from, bytes);
      }
      std::memcpy(to, from, bytes);
      return {};
    });
  }

  status copy(void* to, const void* from, std::size_t bytes) override {
    return move(
        [&](const cuda::executor& own) { return copy_and_wait(own.stream(), to, from, bytes); });
  }

  status put(rows cached, std::span<const std::int32_t> slots, rows staged) override {
    return move(
        [&](const cuda::executor& own) { return cache::masked_put(own, cached, slots, staged); });
  }

  status select(rows staged, rows cached, std::span<const std::int32_t> slots) override {
    return move([&](const cuda::executor& own) {
      return cache::masked_select(own, staged, cached, slots);
    });
  }

 private:
  /// The calling thread may have another device, or none yet.
  template <class Body>
  [[nodiscard]] std::invoke_result_t<Body> with_device(const Body& body) const {
    const result<int> before = current_device_number();
    ROWPOOL_TRY(before.status());
    if (*before == device_) {
      return body();
    }
    ROWPOOL_TRY(checked(cudaSetDevice(device_), "use the CUDA device"));
    auto outcome = body();
    ROWPOOL_TRY(checked(cudaSetDevice(*before), "use the CUDA device"));
    return outcome;
  }

  template <class Queue>
  status move(const Queue& queue) {
    return with_device([&]() -> status {
      {
        const std::lock_guard lock(fence_mutex_);
        ROWPOOL_TRY(
            checked(cudaStreamWaitEvent(stream_.get(), fence_.get(), 0), "wait for an event"));
      }
      ROWPOOL_TRY(queue(cuda::executor(stream_.get())));
      return wait_for(stream_.get());
    });
  }

  int device_;
  cudaStream_t callers_;
  std::shared_ptr<CUstream_st> stream_;
  std::shared_ptr<CUevent_st> fence_;
  std::mutex fence_mutex_;
};

}  // namespace
}  // namespace gpu

result<std::shared_ptr<row_mover>> make_mover(const cuda::executor& exec) {
  const result<int> device = gpu::current_device_number();
  ROWPOOL_TRY(device.status());
  ROWPOOL_TRY(gpu::check_not_capturing(exec.stream(), "making tiered tables"));
  auto made = std::make_shared<gpu::device_mover>(*device, exec.stream());
  ROWPOOL_TRY(made->start());
  return std::shared_ptr<row_mover>(std::move(made));
}

}  // namespace rowpool::detail
