#pragma once

#include <cstdint>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops {

/// The size of a workspace that is enough for any operator whose arrays of lengths, offsets,
/// indices and permutations, read or written, have up to `entries` each, and no more features.
/// Values count only where they are sorted, in `jagged_unique_indices`. A call that finds too
/// little says how much it needs, and changes no output.
ROWPOOL_COMPILED result<std::int64_t> workspace_bytes(const any_executor& exec,
                                                      std::int64_t entries);

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/workspace.ipp>
#endif
