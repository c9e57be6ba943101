#pragma once

// How a lookup divides its workspace: first the version of a live plan and the listed request, then
// the queue of long bags.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/cuda/arguments.hpp"

namespace rowpool::detail::gpu {

/// The entries of a listed request's arrays.
struct listing_size {
  std::int64_t shares = 0;
  std::int64_t blocks = 0;
  std::int64_t starts = 0;
};

class workspace {
 public:
  /// Room to align the start of any workspace is included.
  static std::int64_t listing_bytes(const listing_size& size) {
    return alignment + bytes<feature_share>(size.shares) + bytes<output_block>(size.blocks) +
           bytes<std::int64_t>(size.starts);
  }

  static std::int64_t version_bytes(std::int64_t features) {
    return bytes<std::uint32_t>(1) + bytes<device_feature>(features);
  }

  /// 0 if that is beyond the address space, since a lookup can do without.
  static std::int64_t queue_bytes(std::int64_t pieces, std::int64_t piece_floats) {
    const std::int64_t each = piece_bytes(piece_floats);
    return pieces > 0 && product_fits(pieces, 2 * each) ? queue_overhead + pieces * each : 0;
  }

  explicit workspace(std::span<std::byte> memory) : rest_(memory) {
    const std::size_t skipped = (alignment - address_of(memory.data()) % alignment) % alignment;
    rest_ = rest_.subspan(std::min(skipped, rest_.size()));
  }

  /// Unchecked.
  template <class T>
  T* allocate(std::int64_t count) {
    T* first = reinterpret_cast<T*>(rest_.data());
    rest_ = rest_.subspan(static_cast<std::size_t>(bytes<T>(count)));
    return first;
  }

  [[nodiscard]] std::span<std::byte> rest() const { return rest_; }

  /// Makes a queue of whatever is left, which may have no room at all.
  long_bag_queue take_queue(std::int64_t max_pieces, std::int64_t piece_floats) {
    const std::int64_t capacity =
        std::min(max_pieces, (std::ssize(rest_) - queue_overhead) / piece_bytes(piece_floats));
    if (capacity < 2) {
      return {};
    }
    return {allocate<unsigned long long>(1), allocate<bag_piece>(capacity),
            allocate<float>(capacity * piece_floats), capacity, piece_floats};
  }

 private:
  static constexpr std::int64_t alignment = 16;

  /// The counter, and what aligning the sums may cost.
  static constexpr std::int64_t queue_overhead = 2 * alignment;

  template <class T>
  static std::int64_t bytes(std::int64_t count) {
    return round_up(count * std::int64_t{sizeof(T)}, alignment);
  }

  static std::int64_t piece_bytes(std::int64_t piece_floats) {
    return std::int64_t{sizeof(bag_piece)} + bytes<float>(piece_floats);
  }

  std::span<std::byte> rest_;
};

}  // namespace rowpool::detail::gpu
