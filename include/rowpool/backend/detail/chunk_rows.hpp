#pragma once

#include <cstdint>

namespace rowpool::detail {

/// Every back end reduces a longer bag in chunks of this many indices, and then combines the chunks
/// in order. Results depend on it.
inline constexpr std::int32_t chunk_rows = 256;

}  // namespace rowpool::detail
