#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "benchmarks/common/race_cases.hpp"
#include "benchmarks/compare/kernels/contestants.hpp"

namespace rowpool::bench {

/// The median seconds of each contestant. They take turns call by call, each with an output of its
/// own and with requests that no other call has seen.
std::vector<double> take_turns(traffic& load, std::span<const contestant> all, std::int64_t turns);

/// Races Rowpool against the fastest setting of FBGEMM and of the floor. Throws if answers differ.
race_case race_kernels(traffic& load, bool tuned);

/// Races a lookup by keys against a hash map with FBGEMM, and against Rowpool's own by row numbers.
std::array<race_case, 2> race_hashed(traffic& load, bool tuned);

/// Races Q8_0 or Q4_0 against ggml, and against a plain loop.
std::array<race_case, 2> race_blocks(traffic& load, bool tuned);

/// Races Rowpool against itself, on as many rows in another format.
race_case race_own_formats(traffic& load, traffic& other, bool tuned);

/// Races `ops::score` against a sequence lookup and Eigen.
race_case race_scores(traffic& load);

}  // namespace rowpool::bench
