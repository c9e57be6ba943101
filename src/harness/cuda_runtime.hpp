#pragma once

// Streams, memory and timing for the benchmarks and tests, which throw `error` when CUDA fails.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <rowpool/cuda.hpp>

namespace rowpool::cudart {

inline void require(cudaError_t code) {
  if (code != cudaSuccess) {
    throw error(code == cudaErrorMemoryAllocation ? errc::out_of_memory : errc::device_error,
                detail::concat("CUDA failed: ", cudaGetErrorString(code)));
  }
}

/// Does not wait for the default stream, so that work queued on the wrong one shows.
class stream {
 public:
  stream() {
    cudaStream_t made = nullptr;
    require(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking));
    handle_.reset(made, cudaStreamDestroy);
  }

  [[nodiscard]] cudaStream_t get() const { return handle_.get(); }
  [[nodiscard]] cuda::executor executor() const { return cuda::executor(get()); }
  void wait() const { require(cudaStreamSynchronize(get())); }

  /// After all that is queued, in either direction.
  void queue_copy(void* to, const void* from, std::size_t bytes) const {
    if (bytes > 0) {
      require(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, get()));
    }
  }

  void copy(void* to, const void* from, std::size_t bytes) const {
    queue_copy(to, from, bytes);
    wait();
  }

  /// What `queue()` adds to the stream, timed by the device.
  template <class Queue>
  [[nodiscard]] double seconds(const Queue& queue) const {
    const auto mark = [] {
      cudaEvent_t made = nullptr;
      require(cudaEventCreate(&made));
      return std::shared_ptr<CUevent_st>(made, cudaEventDestroy);
    };
    const auto start = mark();
    const auto end = mark();
    require(cudaEventRecord(start.get(), get()));
    queue();
    require(cudaEventRecord(end.get(), get()));
    wait();
    float milliseconds = 0;
    require(cudaEventElapsedTime(&milliseconds, start.get(), end.get()));
    return milliseconds / 1e3;
  }

 private:
  std::shared_ptr<CUstream_st> handle_;
};

enum class memory { device, managed, pinned };

/// Values that start unspecified. Copies share them.
template <class T>
class array {
 public:
  array() = default;

  explicit array(std::int64_t size, memory kind = memory::device)
      : size_(static_cast<std::size_t>(size)) {
    void* made = nullptr;
    const std::size_t bytes = std::max<std::size_t>(size_ * sizeof(T), 1);
    require(kind == memory::device    ? cudaMalloc(&made, bytes)
            : kind == memory::managed ? cudaMallocManaged(&made, bytes)
                                      : cudaMallocHost(&made, bytes));
    data_.reset(static_cast<T*>(made), kind == memory::pinned ? cudaFreeHost : cudaFree);
  }

  array(const stream& queue, std::span<const T> values, memory kind = memory::device)
      : array(std::ssize(values), kind) {
    write(queue, values);
  }

  [[nodiscard]] T* data() const { return data_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<T> span() const { return {data(), size_}; }

  /// The first values.
  void write(const stream& queue, std::span<const T> values) const {
    queue.copy(data(), values.data(), values.size_bytes());
  }

  [[nodiscard]] std::vector<T> read(const stream& queue) const {
    std::vector<T> values(size_);
    queue.copy(values.data(), data(), size_ * sizeof(T));
    return values;
  }

 private:
  std::shared_ptr<T> data_;
  std::size_t size_ = 0;
};

template <class T>
array(const stream&, const std::vector<T>&, memory = memory::device) -> array<T>;

}  // namespace rowpool::cudart
