// The caller's stream copies within the device, which is quick. Whoever collects the copies brings
// them to the host on another stream.

#include <memory>

#include <rowpool/cuda.hpp>
#include <rowpool/detail/array_copies.hpp>

#include "src/cuda/runtime.hpp"

namespace rowpool::detail {
namespace gpu {
namespace {

/// Keeps this thread's waits from breaking a graph that another thread is capturing.
class beside_captures {
 public:
  beside_captures() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  beside_captures(const beside_captures&) = delete;
  beside_captures& operator=(const beside_captures&) = delete;
  ~beside_captures() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

class device_copies {
 public:
  device_copies() = default;
  device_copies(const device_copies&) = delete;
  device_copies& operator=(const device_copies&) = delete;
  ~device_copies() {
    const beside_captures relaxed;
    if (memory_ != nullptr) {
      cudaFreeAsync(memory_, last_user_);
    }
  }

  status start(cudaStream_t callers, array_list arrays) {
    const beside_captures relaxed;
    ROWPOOL_TRY(checked(cudaGetDevice(&device_), "find the CUDA device"));
    cudaEvent_t event = nullptr;
    ROWPOOL_TRY(checked(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "make an event"));
    copied_.reset(event, cudaEventDestroy);
    cudaStream_t stream = nullptr;
    ROWPOOL_TRY(
        checked(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream"));
    own_.reset(stream, cudaStreamDestroy);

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
    ROWPOOL_TRY(checked(cudaEventRecord(event, callers), "record an event"));
    ROWPOOL_TRY(checked(cudaStreamWaitEvent(stream, event, 0), "wait for an event"));
    last_user_ = stream;
    return {};
  }

  result<array_copies> collect() const {
    const beside_captures relaxed;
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
  std::shared_ptr<CUevent_st> copied_;
  std::shared_ptr<CUstream_st> own_;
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
