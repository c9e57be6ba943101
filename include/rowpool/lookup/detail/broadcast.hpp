#pragma once

// A broadcast feature is pooled into sample 0 like any other bag. What remains is to copy some of
// that sample's bytes to the other samples.

#include <cstddef>
#include <cstdint>

#include <rowpool/lookup/detail/lookup_job.hpp>

namespace rowpool::detail {

/// Small enough to be a launch's arguments.
struct broadcast_copy {
  /// The results of neighboring features in sample 0.
  struct stretch {
    std::byte* first;
    std::int64_t bytes;
  };

  static constexpr int capacity = 64;

  std::int64_t samples;
  std::int64_t stride;        ///< In bytes.
  std::int64_t sample_bytes;  ///< Of all stretches together.
  int count;
  stretch stretches[capacity];
};

/// Calls `run(copy)`, which returns a status, as often as it takes to cover all broadcast features.
template <class Run>
status for_each_broadcast_copy(const lookup_job& job, const Run& run) {
  if (!job.broadcasts || job.batch < 2) {
    return {};
  }
  broadcast_copy copy{job.batch, job.out.row_stride_bytes(), 0, 0, {}};
  const std::byte* end = nullptr;
  for (int f = 0; f < job.shape().feature_count(); ++f) {
    if (!job.request->feature(f).broadcast) {
      continue;
    }
    std::byte* first = job.block(f, 0).data;
    if (copy.count == 0 || first != end) {
      if (copy.count == broadcast_copy::capacity) {
        ROWPOOL_TRY(run(copy));
        copy.count = 0;
        copy.sample_bytes = 0;
      }
      copy.stretches[copy.count++] = {first, 0};
    }
    const std::int64_t bytes = row_bytes(job.out.layout, job.shape().widths.data()[f]);
    copy.stretches[copy.count - 1].bytes += bytes;
    copy.sample_bytes += bytes;
    end = first + bytes;
  }
  return run(copy);
}

}  // namespace rowpool::detail
