#pragma once

namespace rowpool::detail::gpu {

/// An NVTX range in the domain "rowpool", for as long as it lives. With no profiler it is two calls
/// that do nothing.
class profiler_range {
 public:
  explicit profiler_range(const char* name);
  profiler_range(const profiler_range&) = delete;
  profiler_range& operator=(const profiler_range&) = delete;
  ~profiler_range();
};

}  // namespace rowpool::detail::gpu
