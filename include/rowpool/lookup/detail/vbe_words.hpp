#pragma once

// How a VBE layout lies in its storage.

#include <cstdint>

#include <rowpool/core/detail/config.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::detail {

/// A feature's words in a layout's storage: its width, its first bag from each rank and one past
/// its last, then the start of each rank's block.
struct vbe_words {
  std::int64_t ranks;

  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr std::int64_t size() const { return 2 * ranks + 2; }
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr std::int64_t width(std::int64_t feature) const {
    return feature * size();
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr std::int64_t bag(std::int64_t feature,
                                                               std::int64_t rank) const {
    return width(feature) + 1 + rank;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr std::int64_t block(std::int64_t feature,
                                                                 std::int64_t rank) const {
    return bag(feature, ranks + 1) + rank;
  }
};

/// A layout's storage starts with the output size, then each lookup's first feature and one past
/// the last. The features' words follow.
constexpr std::int64_t vbe_header_size(std::int64_t lookups) { return lookups + 2; }

inline status check_ranks(std::int64_t ranks) {
  constexpr std::int64_t most = std::int64_t{1} << 24;
  return ranks >= 1 && ranks <= most
             ? status{}
             : invalid("there are ", ranks, " ranks; expected from 1 to ", most);
}

class vbe_builder;

}  // namespace rowpool::detail
