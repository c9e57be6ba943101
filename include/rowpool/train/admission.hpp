#pragma once

#include <cstdint>

namespace rowpool {

/// When an id gets a row. Until then it is counted, exactly, in host memory that is not saved.
struct admission {
  std::int64_t min_count = 1;  ///< The occurrences that it takes, in one request or in several.
  /// An id's count is forgotten once between one and two times this many other ids have been
  /// counted since its last occurrence. Each takes up to 64 bytes.
  std::int64_t window = 1 << 20;
};

}  // namespace rowpool
