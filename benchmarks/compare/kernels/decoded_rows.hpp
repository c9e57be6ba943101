#pragma once

// Makes a lookup of any peer that only decodes rows.

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "benchmarks/compare/kernels/contestants.hpp"

namespace rowpool::bench {

using row_decoder = std::function<void(const std::int32_t* ids, std::int64_t count, float* out)>;

/// A sequence is one call. Bags are decoded a few rows at a time, at each of several sizes, and
/// added while they are in the cache.
std::vector<contestant> decoding_contestants(const traffic& load, std::string_view name,
                                             const row_decoder& decode);

}  // namespace rowpool::bench
