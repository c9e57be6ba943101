#pragma once

// Needs the CMake target rowpool::nccl, which is this header, NCCL and the CUDA runtime.

#include <cuda_runtime_api.h>
#include <nccl.h>

#include <cstddef>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include <rowpool/dist/transport.hpp>

namespace rowpool::dist {
namespace detail {

inline status checked(cudaError_t code) {
  return code == cudaSuccess
             ? status{}
             : rowpool::detail::fail(errc::device_error, "CUDA failed: ", cudaGetErrorString(code));
}

inline status checked(ncclResult_t code) {
  return code == ncclSuccess
             ? status{}
             : rowpool::detail::fail(errc::device_error, "NCCL failed: ", ncclGetErrorString(code));
}

/// NCCL takes only device memory, so the host's messages pass through one of these.
struct nccl_scratch {
  std::shared_ptr<void> memory;
  std::size_t bytes = 0;
};

struct nccl_link {
  ncclComm_t group = nullptr;
  std::shared_ptr<CUstream_st> stream;
  std::vector<nccl_scratch> spare;
};

class nccl_transfer final : public transfer {
 public:
  explicit nccl_transfer(nccl_link& link) : link_(link) {}
  ~nccl_transfer() override {
    if (wait().ok() && scratch_.memory) {
      link_.spare.push_back(std::move(scratch_));
    }
  }

  status start(exchange messages) {
    ROWPOOL_TRY(messages.on_device ? status{} : move_to_device(messages));
    ROWPOOL_TRY(checked(ncclGroupStart()));
    const status queued = queue(messages);
    const status ended = checked(ncclGroupEnd());
    return queued ? ended : queued;
  }

  status wait() override {
    // A stream whose peer has failed never finishes, and only NCCL can tell.
    cudaError_t progress = cudaSuccess;
    while ((progress = cudaStreamQuery(stream())) == cudaErrorNotReady) {
      ncclResult_t health = ncclSuccess;
      ROWPOOL_TRY(checked(ncclCommGetAsyncError(link_.group, &health)));
      ROWPOOL_TRY(checked(health));
      std::this_thread::yield();
    }
    ROWPOOL_TRY(checked(progress));
    for (const auto& [to, from] : std::exchange(for_host_, {})) {
      ROWPOOL_TRY(queue_copy(to, from.data, from));
    }
    return checked(cudaStreamSynchronize(stream()));
  }

 private:
  static std::size_t size_of(const message& each) { return static_cast<std::size_t>(each.bytes); }

  [[nodiscard]] cudaStream_t stream() const { return link_.stream.get(); }

  status queue_copy(void* to, const void* from, const message& each) const {
    return checked(cudaMemcpyAsync(to, from, size_of(each), cudaMemcpyDefault, stream()));
  }

  status take_scratch(std::size_t bytes) {
    if (!link_.spare.empty()) {
      scratch_ = std::move(link_.spare.back());
      link_.spare.pop_back();
    }
    if (scratch_.bytes < bytes) {
      void* memory = nullptr;
      ROWPOOL_TRY(checked(cudaMalloc(&memory, 2 * bytes)));
      scratch_ = {{memory, cudaFree}, 2 * bytes};
    }
    return {};
  }

  status move_to_device(exchange& messages) {
    std::size_t bytes = 0;
    for (const auto* list : {&messages.sends, &messages.receives}) {
      for (const message& each : *list) {
        bytes += size_of(each);
      }
    }
    ROWPOOL_TRY(take_scratch(bytes));
    auto* next = static_cast<std::byte*>(scratch_.memory.get());
    for (message& each : messages.sends) {
      ROWPOOL_TRY(queue_copy(next, each.data, each));
      each.data = std::exchange(next, next + each.bytes);
    }
    for (message& each : messages.receives) {
      std::byte* on_host = std::exchange(each.data, std::exchange(next, next + each.bytes));
      for_host_.emplace_back(on_host, each);
    }
    return {};
  }

  status queue(const exchange& messages) const {
    for (const message& each : messages.sends) {
      ROWPOOL_TRY(
          checked(ncclSend(each.data, size_of(each), ncclUint8, each.peer, link_.group, stream())));
    }
    for (const message& each : messages.receives) {
      ROWPOOL_TRY(
          checked(ncclRecv(each.data, size_of(each), ncclUint8, each.peer, link_.group, stream())));
    }
    return {};
  }

  nccl_link& link_;
  nccl_scratch scratch_;
  std::vector<std::pair<std::byte*, message>> for_host_;
};

class nccl_transport final : public transport {
 public:
  status join(ncclComm_t group) {
    ROWPOOL_TRY(checked(ncclCommCount(group, &ranks_)));
    ROWPOOL_TRY(checked(ncclCommUserRank(group, &rank_)));
    int device = 0;
    int current = 0;
    ROWPOOL_TRY(checked(ncclCommCuDevice(group, &device)));
    ROWPOOL_TRY(checked(cudaGetDevice(&current)));
    if (device != current) {
      return rowpool::detail::invalid("the communicator is of CUDA device ", device,
                                      " and the current one is ", current, "; expected the same");
    }
    cudaStream_t stream = nullptr;
    ROWPOOL_TRY(checked(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)));
    link_ = {group, {stream, cudaStreamDestroy}, {}};
    return {};
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int ranks() const override { return ranks_; }
  [[nodiscard]] bool reaches_device() const override { return true; }

  result<std::unique_ptr<transfer>> start(const exchange& messages) override {
    auto made = std::make_unique<nccl_transfer>(link_);
    ROWPOOL_TRY(made->start(messages));
    return std::unique_ptr<transfer>(std::move(made));
  }

 private:
  nccl_link link_;
  int rank_ = 0;
  int ranks_ = 0;
};

}  // namespace detail

/// Exchanges on a stream of its own. It borrows `group`, a blocking communicator whose device must
/// be current in every call. Failures of NCCL and CUDA are `device_error`.
inline result<std::shared_ptr<transport>> make_nccl_transport(ncclComm_t group) {
  if (group == nullptr) {
    return rowpool::detail::invalid("the communicator is null");
  }
  auto made = std::make_shared<detail::nccl_transport>();
  ROWPOOL_TRY(made->join(group));
  return std::shared_ptr<transport>(std::move(made));
}

}  // namespace rowpool::dist
