#pragma once

#include <cstddef>
#include <functional>
#include <rowpool/lookup/plan.hpp>
#include <string>
#include <vector>

#include "benchmarks/compare/kernels/traffic.hpp"

namespace rowpool::bench {

/// One way to serve a case's requests. It borrows the `traffic`, and throws if a call fails.
struct contestant {
  std::string setting;
  std::function<void(const race_request&, std::byte* out)> run;
};

/// Throws unless FBGEMM runs the kernels that it would generate for this processor.
void start_fbgemm();

/// FBGEMM at each of its settings, and the floor at each of its own.
std::vector<contestant> fbgemm_contestants(const traffic& load);
std::vector<contestant> floor_contestants(const traffic& load);

/// A pass through an `absl::flat_hash_map` of the table's keys, at each of its prefetch distances,
/// and then `kernel`.
std::vector<contestant> map_contestants(const traffic& load, const contestant& kernel);

/// ggml's `get_rows`, and for bags a sum of its rows. Empty in a build without ggml.
std::vector<contestant> ggml_contestants(const traffic& load);

/// Plain loops over Q8_0 or Q4_0 that do the same, compiled for this processor.
std::vector<contestant> plain_block_contestants(const traffic& load);

/// Rowpool's sequence lookup of `rows`, and then Eigen's product of those with each query.
std::vector<contestant> eigen_contestants(const traffic& load, const plan& rows);

}  // namespace rowpool::bench
