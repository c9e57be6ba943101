// The caller's stream copies within the device, which is quick. Whoever collects the copies brings
// them to the host on another stream.

#include <memory>
#include <tuple>

#include <rowpool/backend/detail/array_copies.hpp>
#include <rowpool/cuda.hpp>

#include "src/cuda/runtime.hpp"

namespace rowpool::detail {
namespace gpu {
namespace {

class device_copies {
 public:
  device_copies() = default;
  device_copies(const device_copies&) = delete;
  device_copies& operator=(const device_copies&) = delete;
  ~device_copies() {
    if (memory_ != nullptr && !made_.in_child()) {
      std::ignore = on_device(
          device_, [this] { return checked(cudaFreeAsync(memory_, last_user_), "free a copy"); });
    }
  }

  status start(cudaStream_t callers, array_list arrays) {
    const relaxed_capture relaxed;
    ROWPOOL_TRY(checked(cudaGetDevice(&device_), "find the CUDA device"));
    const result<shared_event> copied = make_event();
    ROWPOOL_TRY(copied.status());
    const result<shared_stream> stream = make_stream();
    ROWPOOL_TRY(stream.status());
    own_ = *stream;

    std::size_t bytes = 1;
    for (const std::span<const std::byte> each : arrays) {
      bytes += sizes_.emplace_back(each.size());
    }
    last_user_ = callers;
    ROWPOOL_TRY(checked(cudaMallocAsync(&memory_, bytes, callers), "make room for a copy"));
    auto* to = static_cast<std::byte*>(memory_);
    for (const std::span<const std::byte> each : arrays) {
      if (!each.empty()) {
        ROWPOOL_TRY(checked(
            cudaMemcpyAsync(to, each.data(), each.size(), cudaMemcpyDefault, callers), "copy"));
      }
      to += each.size();
    }
    ROWPOOL_TRY(order_after(own_.get(), callers, copied->get()));
    last_user_ = own_.get();
    return {};
  }

  /// Runs on a thread of the library's, whose device is nobody else's concern.
  result<array_copies> collect() const {
    ROWPOOL_TRY(check_not_inherited(made_, "a copy of a request"));
    ROWPOOL_TRY(checked(cudaSetDevice(device_), "use the CUDA device"));
    array_copies made;
    const auto* from = static_cast<const std::byte*>(memory_);
    for (const std::size_t size : sizes_) {
      ROWPOOL_TRY(copy_and_wait(own_.get(), made.emplace_back(size).data(), from, size));
      from += size;
    }
    return made;
  }

 private:
  int device_ = 0;
  fork_detector made_;
  shared_stream own_;
  cudaStream_t last_user_ = nullptr;
  void* memory_ = nullptr;
  std::vector<std::size_t> sizes_;
};

}  // namespace
}  // namespace gpu

result<pending_copies> start_copies(const cuda::executor& exec, array_list arrays) {
  if (gpu::is_capturing(exec.stream())) {
    return pending_copies();
  }
  auto copies = std::make_shared<gpu::device_copies>();
  ROWPOOL_TRY(copies->start(exec.stream(), arrays));
  return pending_copies([copies] { return copies->collect(); });
}

}  // namespace rowpool::detail
