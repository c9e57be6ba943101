#include "src/cuda/sort.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/workspace_allocator.hpp>

#include "kernels/cuda/radix_sort.cuh"
#include "src/cuda/runtime.hpp"

namespace rowpool::detail::gpu {
namespace {

/// The workspace has room for so many, whatever the launch choices.
constexpr std::int64_t most_small_tiles = 512;

std::int64_t tiles_of(std::int64_t items, int rounds) {
  return ceil_div(items, rounds * sort_threads);
}

/// Takes the words that blocks share.
template <class Tiles>
void allocate_words(workspace_allocator& parts, Tiles& job, std::int64_t tiles) {
  job.started = parts.allocate<unsigned>(1);
  job.finished = parts.allocate<unsigned>(1);
  job.totals = parts.allocate<typename Tiles::count>(job.passes * sort_threads);
  job.tile_states = parts.allocate<typename Tiles::count>(tiles * job.passes * sort_threads);
}

}  // namespace

template <class Key, class Position>
std::int64_t key_sort<Key, Position>::scratch_bytes(std::int64_t items) {
  sort_tiles<Key, Position> most{};
  most.passes = most.most_passes;
  workspace_allocator parts;
  allocate_words(parts, most,
                 std::max(tiles_of(items, most.large_rounds),
                          std::min(tiles_of(items, most.small_rounds), most_small_tiles)));
  return parts.bytes();
}

template <class Key, class Position>
const void* key_sort<Key, Position>::kernel(bool is_small) {
  using job = sort_tiles<Key, Position>;
  return is_small ? reinterpret_cast<const void*>(&radix_sort<Key, Position, job::small_rounds>)
                  : reinterpret_cast<const void*>(&radix_sort<Key, Position, job::large_rounds>);
}

template <class Key, class Position>
status key_sort<Key, Position>::queue(const gpu_traits& device, std::span<std::byte> scratch,
                                      cudaStream_t stream) const {
  if (items == 0) {
    return {};
  }
  sort_tiles<Key, Position> job{input, spare, sorted, items};
  job.passes = static_cast<int>(ceil_div(std::max(bits, 1), most_digit_bits));
  job.digit_bits = static_cast<int>(ceil_div(bits, job.passes));
  const bool is_small = tiles_of(items, job.small_rounds) <=
                        std::min<std::int64_t>(device.choices.small_sort_tiles, most_small_tiles);
  job.tiles =
      static_cast<unsigned>(tiles_of(items, is_small ? job.small_rounds : job.large_rounds));
  workspace_allocator parts(scratch);
  allocate_words(parts, job, job.tiles);
  if (parts.bytes() > std::ssize(scratch)) {
    return invalid("the workspace has no room left for the sort");
  }
  auto* first = reinterpret_cast<std::uint64_t*>(job.started);
  auto* end = reinterpret_cast<std::uint64_t*>(job.tile_states +
                                               std::size_t{job.tiles} * job.passes * sort_threads);
  ROWPOOL_TRY(clear_workspace(device, stream, first, end - first));
  return launch(kernel(is_small), dim3(job.tiles * (job.passes + 1)), sort_threads, stream, job);
}

template struct key_sort<std::uint32_t, std::int32_t>;
template struct key_sort<std::uint64_t, std::int32_t>;
template struct key_sort<std::uint64_t, std::int64_t>;

}  // namespace rowpool::detail::gpu
