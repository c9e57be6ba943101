#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace rowpool::detail {

/// Four bits for each slot of a hash map, which rule out most absent keys. They stay in a core's
/// own cache when the map does not.
template <class Byte = const std::byte>
struct slot_filter {
  Byte* bits;
  std::uint32_t mask;  ///< The number of slots, which is a power of two, less one.

  /// A multiple of 16.
  static constexpr std::int64_t bytes_for(std::int64_t slots) {
    return std::max<std::int64_t>(slots / 2, 16);
  }

  [[nodiscard]] Byte& byte_of(std::uint32_t hash) const { return bits[hash / 8 & mask / 2]; }

  [[nodiscard]] bool may_have(std::uint32_t hash) const {
    return (std::to_integer<unsigned>(byte_of(hash)) >> hash % 8 & 1U) != 0;
  }

  void clear() const { std::fill_n(bits, bytes_for(std::int64_t{mask} + 1), std::byte{0}); }
  void add(std::uint32_t hash) const { byte_of(hash) |= std::byte{1} << hash % 8; }
};

}  // namespace rowpool::detail
