#pragma once

#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/backend/detail/pieces.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops::detail {

/// Where each sample starts on both sides, and when they are joined.
struct joined_starts {
  index_span left_offsets;
  index_span right_offsets;
  std::int64_t left_length;
  std::int64_t right_length;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t left(std::int64_t sample) const {
    return left_offsets.empty() ? sample * left_length : left_offsets[sample];
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t right(std::int64_t sample) const {
    return right_offsets.empty() ? sample * right_length : right_offsets[sample];
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t joined(std::int64_t sample) const {
    return left(sample) + right(sample);
  }
};

/// The joined values have room for the whole batch, whose rows go to `size` if that is given.
struct check_joined : for_items {
  operand name;
  joined_starts starts;
  std::int64_t batch;
  std::int64_t rows;
  std::int64_t* size;

  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t /*only*/) const {
    if (size != nullptr) {
      *size = starts.joined(batch);
    }
    return starts.joined(batch) > rows;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t /*only*/) const {
    return {fault_kind::too_few_rows,
            static_cast<std::int32_t>(name),
            0,
            0,
            starts.joined(batch),
            rows};
  }
};

struct write_joined_offsets : for_items {
  static constexpr bool joins = true;

  joined_starts starts;
  mutable_index_span out;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const { out.set(i, starts.joined(i)); }
};

/// Copies either way. A sample has four segments, which spares a division: the right's prefix, the
/// left, the right's rest, and an empty one.
struct move_joined : for_segments {
  joined_starts starts;
  std::int64_t prefix;
  std::int64_t row_bytes;
  bool splits;
  std::byte* left;
  std::byte* right;
  std::byte* joined;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t prefix_of(std::int64_t sample) const {
    return clamp(starts.right(sample + 1) - starts.right(sample), 0, prefix);
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t start(std::int64_t i) const {
    const std::int64_t sample = i >> 2;
    const std::int64_t part = i & 3;
    const std::int64_t from_left = starts.left(part >= 2 ? sample + 1 : sample);
    const std::int64_t from_right = starts.right(part == 3 ? sample + 1 : sample) +
                                    (part == 1 || part == 2 ? prefix_of(sample) : 0);
    return (from_left + from_right) * row_bytes;
  }

  ROWPOOL_HOST_DEVICE void piece(std::int64_t i, std::int64_t first, std::int64_t count) const {
    const std::int64_t sample = i >> 2;
    const std::int64_t part = i & 3;
    std::byte* own =
        first + (part == 1 ? left + starts.left(sample) * row_bytes
                           : right + (starts.right(sample) + (part == 2 ? prefix_of(sample) : 0)) *
                                         row_bytes);
    std::byte* among_all = joined + start(i) + first;
    copy_piece(splits ? own : among_all, splits ? among_all : own, count);
  }
};

}  // namespace rowpool::ops::detail
