#pragma once

// Finds matrices that share memory, among any number of them.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include <rowpool/core/detail/bits.hpp>

namespace rowpool::detail {

/// The memory of a checked matrix, with its rows in rising order.
struct strided_bytes {
  strided_bytes(std::size_t number, const void* data, std::int64_t rows, std::int64_t bytes,
                std::int64_t row_stride)
      : owner(number),
        row_bytes(rows > 0 ? to_size(bytes) : 0),
        stride(rows > 1 ? to_size(magnitude(row_stride)) : row_bytes) {
    const std::uintptr_t to_last_row = rows > 1 ? stride * to_size(rows - 1) : 0;
    begin = reinterpret_cast<std::uintptr_t>(data) - (row_stride < 0 ? to_last_row : 0);
    end = begin + to_last_row + row_bytes;
  }

  /// Whether the first row of `later`, which does not start before this, has a byte of it. With the
  /// same stride, no other row can be the first to.
  [[nodiscard]] bool meets(const strided_bytes& later) const {
    if (later.begin >= end) {
      return false;
    }
    const std::uintptr_t into_row = (later.begin - begin) % std::max(stride, row_bytes);
    return into_row < row_bytes || into_row + later.row_bytes > stride;
  }

  std::size_t owner;
  std::uintptr_t row_bytes;
  std::uintptr_t stride;
  std::uintptr_t begin;
  std::uintptr_t end;
};

/// Calls `visit` with the owners of arrays that overlap. Column blocks of one matrix do not. Each
/// array is compared with two that start before it: the nearest, and the one that reaches farthest.
template <class Visit>
void for_each_overlap(std::vector<strided_bytes> arrays, const Visit& visit) {
  std::erase_if(arrays, [](const strided_bytes& each) { return each.row_bytes == 0; });
  std::ranges::sort(arrays, {},
                    [](const strided_bytes& each) { return std::pair(each.begin, each.owner); });
  for (std::size_t i = 1, farthest = 0; i < arrays.size(); ++i) {
    for (const std::size_t earlier : {i - 1, farthest}) {
      if (arrays[earlier].meets(arrays[i])) {
        visit(arrays[earlier].owner, arrays[i].owner);
      }
    }
    farthest = arrays[i].end > arrays[farthest].end ? i : farthest;
  }
}

/// The owners of the first two arrays that overlap, the lesser first.
inline std::optional<std::pair<std::size_t, std::size_t>> find_overlap(
    std::vector<strided_bytes> arrays) {
  std::optional<std::pair<std::size_t, std::size_t>> found;
  for_each_overlap(std::move(arrays), [&](std::size_t one, std::size_t other) {
    found = found.value_or(std::pair(std::min(one, other), std::max(one, other)));
  });
  return found;
}

}  // namespace rowpool::detail
