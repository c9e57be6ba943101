// Moves a tiered table's rows on a stream of its own, beside the caller's lookups.
//
// A second stream, which runs nothing, waits for each stream that has used the slots. A fence is an
// event on that one, so no caller's stream has to outlive its work.

#include <atomic>
#include <mutex>

#include <rowpool/cuda.hpp>
#include <rowpool/storage/detail/row_mover.hpp>

#include "src/cuda/runtime.hpp"

namespace rowpool::detail {
namespace gpu {
namespace {

template <class T>
status keep(T& place, const result<T>& made) {
  place = made ? *made : T();
  return made.status();
}

class device_mover final : public row_mover {
 public:
  device_mover(const device_state& device, cudaStream_t callers)
      : device_(device), callers_(callers) {}

  status start() {
    ROWPOOL_TRY(keep(moves_, make_stream()));
    ROWPOOL_TRY(keep(joined_, make_stream()));
    ROWPOOL_TRY(keep(mark_, make_event()));
    ROWPOOL_TRY(keep(fence_, make_event()));
    return fence();
  }

  [[nodiscard]] bool is_device() const override { return true; }

  result<shared_bytes> allocate(std::size_t bytes) override {
    shared_bytes made;
    ROWPOOL_TRY(run([&] {
      return keep(made,
                  backend<cuda::executor>::allocate(cuda::executor(moves_.get()), bytes, false));
    }));
    return made;
  }

  result<shared_bytes> allocate_staging(std::size_t bytes) override {
    shared_bytes made;
    ROWPOOL_TRY(run([&] { return keep(made, allocate_pinned(bytes)); }));
    return made;
  }

  /// If it fails, so does the thread's first move, which reports that.
  void adopt_thread() override { static_cast<void>(cudaSetDevice(device_.number)); }

  /// The call that queued the work has checked the thread's device. Captured work runs only when
  /// its graph is launched, which no call of ours sees.
  status follow(void* stream) override {
    auto* const queue = static_cast<cudaStream_t>(stream);
    if (is_capturing(queue)) {
      return {};
    }
    const std::lock_guard lock(events_mutex_);
    return order_after(joined_.get(), queue, mark_.get());
  }

  status fence() override {
    return run([this]() -> status {
      const std::lock_guard lock(events_mutex_);
      fence_is_partial_ = is_tied_to_capture(callers_);
      if (!fence_is_partial_) {
        ROWPOOL_TRY(order_after(joined_.get(), callers_, mark_.get()));
      }
      return checked(cudaEventRecord(fence_.get(), joined_.get()), "record an event");
    });
  }

  /// Every prefetch starts here, and only a prefetch overwrites slots. So this is soon enough to
  /// complete a fence that fell inside a capture.
  status check_not_capturing(std::string_view what) override {
    return run([&] {
      return is_capturing(callers_) ? gpu::check_not_capturing(callers_, what)
             : fence_is_partial_    ? fence()
                                    : status{};
    });
  }

  status await(std::string_view name, const void* data) override {
    ROWPOOL_TRY(check_process());
    ROWPOOL_TRY(check_on_host(name, data));
    const result<cudaPointerAttributes> found = attributes_of(data);
    ROWPOOL_TRY(found.status());
    const bool reached = found->type != cudaMemoryTypeUnregistered || device_.reads_pageable_memory;
    return data != nullptr && reached ? on_callers_stream([this] { return wait_for(callers_); })
                                      : status{};
  }

  status fetch(void* to, const void* from, std::size_t bytes) override {
    if (bytes == 0) {
      return {};
    }
    ROWPOOL_TRY(check_process());
    const result<cudaPointerAttributes> found = attributes_of(from);
    ROWPOOL_TRY(found.status());
    if (found->type == cudaMemoryTypeDevice || found->type == cudaMemoryTypeManaged) {
      return on_callers_stream([&] { return copy_and_wait(callers_, to, from, bytes); });
    }
    ROWPOOL_TRY(await("an array", from));
    std::memcpy(to, from, bytes);
    return {};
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
  [[nodiscard]] status check_process() const { return check_not_inherited(made_, "tables"); }

  template <class Body>
  status run(const Body& body) const {
    ROWPOOL_TRY(check_process());
    return on_device(device_.number, std::cref(body));
  }

  template <class Wait>
  status on_callers_stream(const Wait& wait) const {
    return run([&]() -> status {
      ROWPOOL_TRY(gpu::check_not_capturing(callers_, "reading an array"));
      return wait();
    });
  }

  template <class Queue>
  status move(const Queue& queue) {
    return run([&]() -> status {
      {
        const std::lock_guard lock(events_mutex_);
        ROWPOOL_TRY(
            checked(cudaStreamWaitEvent(moves_.get(), fence_.get(), 0), "wait for an event"));
      }
      ROWPOOL_TRY(queue(cuda::executor(moves_.get())));
      return wait_for(moves_.get());
    });
  }

  device_state device_;
  cudaStream_t callers_;
  fork_detector made_;
  shared_stream moves_;
  shared_stream joined_;
  std::mutex events_mutex_;
  shared_event mark_;
  shared_event fence_;
  std::atomic<bool> fence_is_partial_ = false;  ///< It could not cover the caller's stream.
};

}  // namespace
}  // namespace gpu

result<std::shared_ptr<row_mover>> make_mover(const cuda::executor& exec) {
  const result<gpu::device_state> device = gpu::current_device_state();
  ROWPOOL_TRY(device.status());
  ROWPOOL_TRY(gpu::check_not_capturing(exec.stream(), "making tiered tables"));
  auto made = std::make_shared<gpu::device_mover>(*device, exec.stream());
  ROWPOOL_TRY(made->start());
  return std::shared_ptr<row_mover>(std::move(made));
}

}  // namespace rowpool::detail
