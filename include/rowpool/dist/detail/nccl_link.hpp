#pragma once

// A communicator with its stream and memory. A stream whose peer has failed never finishes, so
// nothing here blocks on it: waits poll, copies go through pinned memory, and nothing is freed
// early.

#include <cuda_runtime_api.h>
#include <nccl.h>

#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <thread>

#include <rowpool/core/detail/fork.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::dist::detail {

inline status checked(cudaError_t code) {
  return code == cudaSuccess
             ? status{}
             : rowpool::detail::fail(errc::device_error, "CUDA failed: ", cudaGetErrorString(code));
}

/// A non-blocking communicator finishes a call that is in progress by itself.
inline status checked(ncclResult_t code) {
  return code == ncclSuccess || code == ncclInProgress
             ? status{}
             : rowpool::detail::fail(errc::device_error, "NCCL failed: ", ncclGetErrorString(code));
}

/// While it lives, this thread's waits, allocations and frees leave any stream capture valid.
class capture_exemption {
 public:
  capture_exemption() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  capture_exemption(const capture_exemption&) = delete;
  capture_exemption& operator=(const capture_exemption&) = delete;
  ~capture_exemption() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// NCCL takes only device memory, so the host's messages pass through one of these.
struct nccl_scratch {
  std::shared_ptr<std::byte> pinned;
  std::shared_ptr<std::byte> device;
  std::size_t bytes = 0;
  bool in_use = false;
};

class nccl_link {
 public:
  nccl_link(ncclComm_t group, std::chrono::milliseconds timeout)
      : group_(group), timeout_(timeout) {}

  [[nodiscard]] ncclComm_t group() const { return group_; }
  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }
  [[nodiscard]] bool is_inherited() const { return made_.in_child(); }

  [[nodiscard]] bool is_stuck() const {
    if (is_inherited() || failure_.ok() || !stream_) {
      return false;
    }
    const capture_exemption exempt;
    // After an abort, the copies behind NCCL's kernel still have to run.
    const clock::time_point deadline = clock::now() + std::chrono::milliseconds(200);
    while (cudaStreamQuery(stream()) == cudaErrorNotReady) {
      if (clock::now() > deadline) {
        return true;
      }
      std::this_thread::yield();
    }
    return false;
  }

  /// Every use of NCCL or CUDA goes through here. After a failure the ranks are out of step and the
  /// caller may abort the communicator, so it is not used again.
  template <class Body>
  status use(const Body& body) {
    if (is_inherited()) {
      return rowpool::detail::fail(
          errc::unsupported,
          "the NCCL transport was made before a fork, and belongs to the parent");
    }
    if (failure_.ok()) {
      const capture_exemption exempt;
      failure_ = body();
    }
    return failure_;
  }

  status make_stream() {
    cudaStream_t made = nullptr;
    ROWPOOL_TRY(checked(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking)));
    stream_.reset(made, cudaStreamDestroy);
    return {};
  }

  /// Waits until NCCL has no call in progress. Only then is its work on the stream.
  [[nodiscard]] status settle() const {
    return poll([] { return cudaSuccess; });
  }

  /// Waits for all that is on the stream.
  [[nodiscard]] status drain() const {
    return poll([this] { return cudaStreamQuery(stream()); });
  }

  /// Smaller ones are kept. Each new one is at least twice their size, which bounds the total.
  result<nccl_scratch*> take_scratch(std::size_t bytes) {
    for (nccl_scratch& each : scratch_) {
      if (!each.in_use && each.bytes >= bytes) {
        each.in_use = true;
        return &each;
      }
    }
    nccl_scratch& made = scratch_.emplace_back();
    void* memory = nullptr;
    ROWPOOL_TRY(checked(cudaMalloc(&memory, 2 * bytes)));
    made.device.reset(static_cast<std::byte*>(memory), cudaFree);
    ROWPOOL_TRY(checked(cudaMallocHost(&memory, 2 * bytes)));
    made.pinned.reset(static_cast<std::byte*>(memory), cudaFreeHost);
    made.bytes = 2 * bytes;
    made.in_use = true;
    return &made;
  }

 private:
  using clock = std::chrono::steady_clock;

  template <class Progress>
  [[nodiscard]] status poll(const Progress& progress) const {
    for (const clock::time_point start = clock::now();; std::this_thread::yield()) {
      const cudaError_t reached = progress();
      ROWPOOL_TRY(reached == cudaErrorNotReady ? status{} : checked(reached));
      // Asked second, since a kernel that has given up also finishes.
      ncclResult_t health = ncclSuccess;
      ROWPOOL_TRY(checked(ncclCommGetAsyncError(group_, &health)));
      ROWPOOL_TRY(checked(health));
      if (reached == cudaSuccess && health == ncclSuccess) {
        return {};
      }
      if (std::chrono::duration_cast<std::chrono::milliseconds>(clock::now() - start) >= timeout_) {
        return rowpool::detail::fail(
            errc::device_error, "NCCL timed out after ", timeout_.count(),
            " ms; a rank has failed, or needs a longer nccl_options::timeout");
      }
    }
  }

  ncclComm_t group_;
  std::chrono::milliseconds timeout_;
  rowpool::detail::fork_detector made_;
  status failure_;
  std::shared_ptr<CUstream_st> stream_;
  std::list<nccl_scratch> scratch_;
};

}  // namespace rowpool::dist::detail
