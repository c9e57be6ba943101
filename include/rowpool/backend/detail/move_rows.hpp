#pragma once

// Copies between some rows of a matrix and a packed list of them.

#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/backend/detail/pieces.hpp>
#include <rowpool/backend/detail/run_pass.hpp>
#include <rowpool/core/detail/byte_rows.hpp>

namespace rowpool::detail {

enum class row_move : std::uint8_t { put, take };

/// Item i is row `rows[i]` of the matrix. All its memory is the device's.
struct move_rows : for_teams {
  byte_rows matrix;
  const std::int64_t* rows;
  std::byte* packed;
  row_move direction;
  std::int64_t piece_bytes;  ///< What a lane copies at a time: on the host, the row.

  static move_rows of(const device& on, row_move direction, const byte_rows& matrix,
                      std::span<const std::int64_t> rows, std::byte* packed) {
    return {
        {std::ssize(rows), 64 + matrix.bytes},
        matrix,
        rows.data(),
        packed,
        direction,
        on.is_host() ? matrix.bytes : grain_of(matrix.data, matrix.stride, matrix.bytes, packed)};
  }

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(Team /*team*/, std::int64_t i) const {
    constexpr std::int64_t ahead = 8;
    if (Team::size == 1 && i + ahead < items) {
      prefetch_piece(matrix.row(rows[i + ahead]), 0, matrix.bytes);
    }
    std::byte* own = packed + i * matrix.bytes;
    std::byte* to = direction == row_move::put ? matrix.row(rows[i]) : own;
    const std::byte* from = direction == row_move::put ? own : matrix.row(rows[i]);
    for (std::int64_t done = Team::lane() * piece_bytes; done < matrix.bytes;
         done += Team::size * piece_bytes) {
      copy_piece(to + done, from + done, piece_bytes);
    }
  }
};

/// `rows` and `packed` are in host memory. It returns once the rows have moved.
inline status move_rows_now(const device& on, row_move direction, const byte_rows& matrix,
                            std::span<const std::int64_t> rows, std::byte* packed) {
  const std::size_t bytes = rows.size() * to_size(matrix.bytes);
  if (on.is_host() || bytes == 0) {
    return bytes > 0 ? run_pass(on, move_rows::of(on, direction, matrix, rows, packed)) : status{};
  }
  const auto list_bytes = to_size(round_up(std::ssize(std::as_bytes(rows)), 16));
  const result<shared_bytes> memory = on.allocate(list_bytes + bytes, allocation::transient);
  ROWPOOL_TRY(memory.status());
  std::byte* staged = memory->get() + list_bytes;
  ROWPOOL_TRY(on.copy_and_wait(memory->get(), rows.data(), rows.size_bytes()));
  ROWPOOL_TRY(direction == row_move::put ? on.copy_and_wait(staged, packed, bytes) : status{});
  ROWPOOL_TRY(run_pass(
      on,
      move_rows::of(on, direction, matrix,
                    {reinterpret_cast<const std::int64_t*>(memory->get()), rows.size()}, staged)));
  return direction == row_move::take ? on.copy_and_wait(packed, staged, bytes) : on.wait();
}

}  // namespace rowpool::detail
