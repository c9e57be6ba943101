#pragma once

#include <cstddef>
#include <cstdint>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace rowpool::detail {

inline std::uint64_t checksum(const void* data, std::size_t bytes) {
  return XXH3_64bits(data, bytes);
}

/// The `checksum` of all the bytes that are added.
class running_checksum {
 public:
  running_checksum() { XXH3_64bits_reset(&state_); }

  void add(const void* data, std::size_t bytes) { XXH3_64bits_update(&state_, data, bytes); }
  [[nodiscard]] std::uint64_t value() const { return XXH3_64bits_digest(&state_); }

 private:
  XXH3_state_t state_{};
};

}  // namespace rowpool::detail
