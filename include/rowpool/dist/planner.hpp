#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <rowpool/dist/model.hpp>
#include <rowpool/train/optimizers.hpp>

namespace rowpool::dist {

/// The ranks to plan for.
struct planner_options {
  int ranks = 1;
  /// The most that a rank's rows and their state may take. Buffers for a step come on top.
  std::optional<std::int64_t> bytes_a_rank{};
  state_layout state{};  ///< `Optimizer::state`, which counts for FP32, FP16 and BF16 tables.
};

/// Divides the tables among the ranks, so that ranks have about the same lookups to do and bytes to
/// hold. The same arguments give the same shards. A model that does not fit is an `out_of_memory`
/// error that names a table and the bytes that are lacking.
ROWPOOL_API result<std::vector<shard>> plan_shards(const model& whole,
                                                   const planner_options& options);

}  // namespace rowpool::dist
