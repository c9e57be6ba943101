#pragma once

// What the host tells the kernel of radix_sort.cuh. Plain C++.

#include <cstdint>
#include <type_traits>

namespace rowpool::detail::gpu {

/// A block has a thread for each value that a digit may have.
inline constexpr int most_digit_bits = 8;
inline constexpr int sort_threads = 1 << most_digit_bits;

template <class Key, class Position>
struct sorted_arrays {
  Key* keys;
  Position* positions;  ///< If those of an input are null, each is its item's index.
};

template <class Key, class Position>
struct sort_tiles {
  using count = std::make_unsigned_t<Position>;

  /// The items of a thread. A large tile fills 24 KiB, and small ones spread a small sort.
  static constexpr int large_rounds = 96 / (sizeof(Key) + sizeof(Position));
  static constexpr int small_rounds = 4;
  static constexpr int most_passes = sizeof(Key) * 8 / most_digit_bits;

  using arrays = sorted_arrays<Key, Position>;

  arrays input;
  arrays spare;
  arrays sorted;
  Position items;
  int passes = 0;
  int digit_bits = 0;
  unsigned tiles = 0;

  // These start as zeros.
  unsigned* started = nullptr;   ///< Blocks,
  unsigned* finished = nullptr;  ///< and again.
  count* totals = nullptr;       ///< [passes][sort_threads]
  count* tile_states = nullptr;  ///< [passes][tiles][sort_threads]
};

}  // namespace rowpool::detail::gpu
