#pragma once

// Training as back ends receive it, and how a grouping divides its workspace.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include <rowpool/backend/detail/workspace_allocator.hpp>
#include <rowpool/lookup/detail/request_extent.hpp>
#include <rowpool/train/detail/erased_optimizer.hpp>
#include <rowpool/train/detail/row_steps.hpp>
#include <rowpool/train/detail/trainer_state.hpp>

namespace rowpool::detail::host {
struct gradient_kernels;
}

namespace rowpool::detail::train {

/// Positions and bags are 32-bit, with room for a chunk past the last.
inline constexpr std::int64_t most_positions = std::numeric_limits<std::int32_t>::max() - 1024;

struct grouping_size {
  std::int64_t positions;
  std::int64_t bags;
  std::int64_t ranks;
};

struct grouping_job {
  const trainer_state& trainer;
  grouped all;
  lookup_job* lookup;             ///< Null unless the gradient is that of a lookup's output,
  sparse_rows sparse;             ///< and this unless it is a sparse one.
  lookup_options options;         ///< Its workspace is what the back end asked for itself.
  std::int32_t* spare_positions;  ///< For the sort.
};

/// Asks a device for the workspace that it needs for itself in a grouping.
struct grouping_size_job {
  const trainer_state& trainer;
  grouping_size size;
  std::int64_t bytes = 0;
  std::int64_t chunk_places = 0;  ///< Of its `hot_chunks`.
};

struct backward_job {
  const trainer_state& trainer;
  backward_call call;
  fault_record* record;
  erased_optimizer optimizer{};  ///< Only of an update.
  /// rowpool::cpu sets this, to give its kernels for the instruction set that the plan chose.
  const host::gradient_kernels& (*host_kernels)(std::string_view set) = nullptr;
};

ROWPOOL_COMPILED status run_on_host(const cpu::executor& exec, grouping_size_job& job);
ROWPOOL_COMPILED status run_on_host(const cpu::executor& exec, grouping_job& job);
ROWPOOL_COMPILED status run_on_host(const cpu::executor& exec, const backward_job& job);

inline void divide_workspace(workspace_allocator& parts, grouping_job& job,
                             const grouping_size_job& own) {
  const grouping_size& size = own.size;
  grouped& all = job.all;
  const bool pooled = all.kind == gradient_kind::pooled;
  all.positions = static_cast<std::int32_t>(size.positions);
  all.bag_count = static_cast<std::int32_t>(size.bags);
  all.progress = parts.allocate<progress>(1);
  all.keys = parts.allocate<key>(size.positions);
  all.occurrences = parts.allocate<occurrence>(pooled ? size.positions : 0);
  all.bags = parts.allocate<bag_entry>(size.bags);
  all.sorted_keys = parts.allocate<key>(size.positions);
  all.sorted_positions = parts.allocate<std::int32_t>(size.positions);
  all.starts = parts.allocate<std::int32_t>(size.positions + 1);
  all.chunk_sums = parts.allocate<float>(own.chunk_places * all.chunk_stride());
  all.winners = parts.allocate<std::uint32_t>(
      pooled && job.trainer.has_max ? size.positions * ceil_div(all.widest, 32) : 0);
  all.wide_teams =
      all.widest > narrow_width
          ? static_cast<std::int32_t>(clamp((std::int64_t{1} << 20) / all.widest, 4, 1024))
          : 0;
  all.wide_rows = parts.allocate<float>(2 * all.widest * all.wide_teams);
  all.spare_keys = parts.allocate<key>(size.positions + 4);
  job.spare_positions = parts.allocate<std::int32_t>(size.positions + 1);
  job.options.workspace = {parts.allocate<std::byte>(own.bytes),
                           static_cast<std::size_t>(own.bytes)};
}

}  // namespace rowpool::detail::train
