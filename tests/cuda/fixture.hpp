#pragma once

// What the tests that call `cuda::executor` themselves share.

#include <deque>
#include <memory>

#include <rowpool/backend/executors.hpp>

#include "src/harness/cuda_runtime.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {

/// A stream and a fault record, and whatever has been put on the device.
class gpu {
 public:
  cudart::stream stream;
  cuda::executor exec = stream.executor();
  cudart::array<fault_record> record{1};

  table_view put(const table_view& rows) {
    return tables_.emplace_back(cuda::copy_to_device(exec, rows).value()).view();
  }

  template <class T>
  std::span<T> put(const std::vector<T>& values, cudart::memory kind = cudart::memory::device) {
    const auto kept = std::make_shared<cudart::array<T>>(stream, values, kind);
    arrays_.push_back(kept);
    return kept->span();
  }

  template <class T>
  void write(std::span<T> to, const std::vector<T>& values) const {
    stream.copy(to.data(), values.data(), values.size() * sizeof(T));
  }

  template <class T>
  [[nodiscard]] std::vector<T> read(std::span<T> from) const {
    std::vector<T> values(from.size());
    stream.copy(values.data(), from.data(), from.size_bytes());
    return values;
  }

  /// With the record, and a workspace for `most`.
  lookup_options options(const plan& run, const request_limits& most,
                         bounds_policy bounds = bounds_policy::fatal) {
    const auto bytes = static_cast<std::size_t>(workspace_bytes(exec, run, most).value());
    return {bounds, record.data(), {}, put(std::vector(bytes, std::byte{0xEE}))};
  }

  /// Waits for the last call.
  [[nodiscard]] status outcome() const { return record.read(stream)[0].to_status(); }

 private:
  std::deque<table> tables_;
  std::vector<std::shared_ptr<void>> arrays_;
};

/// Fails an allocation, whose error stays for the thread's next `cudaGetLastError`.
inline void leave_a_handled_error() {
  void* memory = nullptr;
  REQUIRE(cudaMalloc(&memory, std::size_t{1} << 50) == cudaErrorMemoryAllocation);
}

/// Calls that have been captured. Capture fails if one of them allocates or waits.
class graph {
 public:
  template <class Calls>
  graph(const cudart::stream& stream, const Calls& calls) : stream_(stream) {
    cudart::require(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
    const status queued = calls();
    cudaGraph_t captured = nullptr;
    cudart::require(cudaStreamEndCapture(stream.get(), &captured));
    graph_.reset(captured, cudaGraphDestroy);
    queued.throw_if_error();
    cudaGraphExec_t ready = nullptr;
    cudart::require(cudaGraphInstantiateWithFlags(&ready, captured, 0));
    ready_.reset(ready, cudaGraphExecDestroy);
  }

  void replay() const { cudart::require(cudaGraphLaunch(ready_.get(), stream_.get())); }

  /// Kernels, memsets and copies.
  [[nodiscard]] std::int64_t operations() const {
    std::size_t count = 0;
    cudart::require(cudaGraphGetNodes(graph_.get(), nullptr, &count));
    return static_cast<std::int64_t>(count);
  }

  [[nodiscard]] std::int64_t launches() const {
    auto count = static_cast<std::size_t>(operations());
    std::vector<cudaGraphNode_t> nodes(count);
    cudart::require(cudaGraphGetNodes(graph_.get(), nodes.data(), &count));
    return std::ranges::count_if(nodes, [](cudaGraphNode_t node) {
      cudaGraphNodeType type{};
      cudart::require(cudaGraphNodeGetType(node, &type));
      return type == cudaGraphNodeTypeKernel;
    });
  }

 private:
  cudart::stream stream_;
  std::shared_ptr<CUgraph_st> graph_;
  std::shared_ptr<CUgraphExec_st> ready_;
};

}  // namespace rowpool::test
