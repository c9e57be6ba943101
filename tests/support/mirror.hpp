#pragma once

// Lets tests that are written for host memory run on CUDA.

#include <rowpool/backend/executors.hpp>
#include <rowpool/cuda.hpp>

namespace rowpool {
namespace test {

/// Copies a call's arrays into device allocations that end with their last byte, makes the call
/// with `cuda::executor`, waits, and copies the results back. Fails if an input was written.
struct mirror {
  /// Whether lookups get a workspace with room for long bags, or only what they cannot do without.
  bool spreads = true;
};

}  // namespace test

/// Its own memory is the host's.
template <>
class detail::device_for<test::mirror> : public device_for<cpu::executor> {
 public:
  explicit device_for(const test::mirror& exec) : spreads_(exec.spreads) {}

  status run_job(const job_ref& job) const override;

 private:
  bool spreads_;
};

}  // namespace rowpool
