#pragma once

#include <string_view>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops {

/// Turns strings into ids. String i is the bytes of `text` from `offsets[i]` up to `offsets[i +
/// 1]`, and `out[i]`, which has 64 bits, becomes its XXH64 with seed 0. `text` is in the executor's
/// memory.
ROWPOOL_COMPILED status hash_strings(const any_executor& exec, std::string_view text,
                                     index_span offsets, mutable_index_span out,
                                     const options& options = {});

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/strings.ipp>
#endif
