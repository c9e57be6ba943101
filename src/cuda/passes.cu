// The passes that have a launch to themselves, compiled for the device.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <rowpool/backend/detail/workspace_allocator.hpp>

#include "kernels/cuda/passes.cuh"
#include "src/cuda/all_passes.hpp"
#include "src/cuda/jobs.hpp"
#include "src/cuda/kernels.hpp"
#include "src/cuda/profiler_range.hpp"
#include "src/cuda/runtime.hpp"
#include "src/cuda/sort.hpp"

namespace rowpool::detail::gpu {
namespace {

template <class Pass>
const void* kernel_of() {
  if constexpr (joins_others<Pass> || std::same_as<Pass, sort_keys>) {
    return nullptr;
  } else if constexpr (std::derived_from<Pass, for_items>) {
    return reinterpret_cast<const void*>(&run_items<Pass>);
  } else if constexpr (std::derived_from<Pass, for_teams>) {
    return reinterpret_cast<const void*>(&run_teams<Pass>);
  } else if constexpr (std::derived_from<Pass, for_segments>) {
    return reinterpret_cast<const void*>(&run_segments<Pass>);
  } else {
    return reinterpret_cast<const void*>(&run_rows<Pass>);
  }
}

using pass_sort = key_sort<std::uint64_t, std::int64_t>;

/// Divides a sort's own bytes into its spare arrays and its scratch.
std::pair<sorted_arrays<std::uint64_t, std::int64_t>, std::span<std::byte>> divide_own(
    workspace_allocator& parts, std::int64_t items) {
  const std::int64_t bytes = pass_sort::scratch_bytes(items);
  return {{parts.allocate<std::uint64_t>(items), parts.allocate<std::int64_t>(items)},
          {parts.allocate<std::byte>(bytes), to_size(bytes)}};
}

status queue_sort(cudaStream_t stream, const gpu_traits& device, const sort_keys& pass) {
  const sort_arrays& room = pass.room;
  workspace_allocator parts(room.own);
  const auto [spare, scratch] = divide_own(parts, pass.items);
  return pass_sort{{room.keys, room.positions},
                   spare,
                   {room.sorted_keys, room.sorted_positions},
                   pass.items,
                   pass.bits}
      .queue(device, scratch, stream);
}

template <class Pass>
status queue(cudaStream_t stream, const gpu_traits& device, const Pass& pass,
             fault_record* record) {
  const auto start = [&](std::int64_t threads, const auto&... more) {
    return threads > 0 ? launch(kernel_of<Pass>(), striding_blocks(device, threads), stream, pass,
                                record, more...)
                       : status{};
  };
  if constexpr (joins_others<Pass>) {
    pass_list list;
    list.record = record;
    list.add(pass);
    return queue_job(stream, list);
  } else if constexpr (std::same_as<Pass, sort_keys>) {
    // After a fault it sorts whatever the workspace holds, which does no harm.
    return queue_sort(stream, device, pass);
  } else if constexpr (std::derived_from<Pass, for_items>) {
    return start(pass.items);
  } else if constexpr (std::derived_from<Pass, for_teams>) {
    return start(pass.items * warp_lanes);
  } else if constexpr (std::derived_from<Pass, for_segments>) {
    return start(ceil_div(pass.most, pass.grain * pieces_a_lane));
  } else {
    const int shift = row_shift(pass.width / pass.grain);
    return start(pass.width > 0 ? pass.segments << shift : 0, shift);
  }
}

}  // namespace

const void* clearing_kernel() { return reinterpret_cast<const void*>(&clear_words<>); }

std::vector<const void*> pass_kernels() {
  return []<class... Passes>(type_list<Passes...> /*all*/) {
    return std::vector{joined_kernel(), clearing_kernel(), kernel_of<Passes>()...};
  }(all_passes());
}

status queue_pass(cudaStream_t stream, const pass_ref& pass, fault_record* record) {
  const profiler_range range("operator");
  const auto device = current_device_state();
  ROWPOOL_TRY(device.status());
  return pass.visit([&](const auto& each) { return queue(stream, device->traits, each, record); });
}

status queue_job(cudaStream_t /*stream*/, scratch_size_job& job) {
  workspace_allocator parts;
  divide_own(parts, job.items);
  job.bytes =
      job.sorts ? parts.bytes() : scan_words(job.items + 1) * std::int64_t{sizeof(std::uint64_t)};
  return {};
}

}  // namespace rowpool::detail::gpu
