#include "src/cuda/sort.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <cub/device/device_radix_sort.cuh>

#include "src/cuda/runtime.hpp"

namespace rowpool::detail::gpu {
namespace {

template <class Sort>
status call_cub(const Sort& sort, void* scratch, std::size_t& bytes, cudaStream_t stream) {
  forget_last_error();
  return checked(
      cub::DeviceRadixSort::SortPairs(scratch, bytes, sort.keys, sort.sorted_keys, sort.positions,
                                      sort.sorted_positions, sort.items, 0, sort.bits, stream),
      "sort keys");
}

}  // namespace

template <class Key, class Position>
result<std::int64_t> key_sort<Key, Position>::bytes() const {
  std::size_t needed = 0;
  ROWPOOL_TRY(call_cub(*this, nullptr, needed, nullptr));
  return static_cast<std::int64_t>(std::max<std::size_t>(needed, 1));
}

template <class Key, class Position>
status key_sort<Key, Position>::queue(std::span<std::byte> scratch, cudaStream_t stream) const {
  std::size_t room = scratch.size();
  return items > 0 ? call_cub(*this, scratch.data(), room, stream) : status{};
}

template struct key_sort<std::uint32_t, std::int32_t>;
template struct key_sort<std::uint64_t, std::int32_t>;
template struct key_sort<std::uint64_t, std::int64_t>;

}  // namespace rowpool::detail::gpu
