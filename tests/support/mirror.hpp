#pragma once

// Lets tests that are written for host memory run on CUDA.

#include <rowpool/cuda.hpp>
#include <rowpool/lookup/detail/host/memory.hpp>

namespace rowpool {
namespace test {

/// Copies a call's arrays into device allocations that end with their last byte, makes the call
/// with `cuda::executor`, waits, and copies the results back. Fails if an input was written.
struct mirror {
  /// Whether lookups get a workspace with room for long bags, or only what they cannot do without.
  bool spreads = true;
};

}  // namespace test

template <>
struct detail::backend<test::mirror> : host::memory_backend {
  static result<plan> prepare(const test::mirror& exec, plan_shape shape);
  static status lookup(const test::mirror& exec, const lookup_job& job);
  static status convert(const test::mirror& exec, const convert_job& job);
};

}  // namespace rowpool
