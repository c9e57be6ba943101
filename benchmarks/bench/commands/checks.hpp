#pragma once

// Checks the first request's results against the double-precision reference. Failures throw
// `error`.

#include "benchmarks/bench/inputs/request_shape.hpp"

namespace rowpool::bench {

checked_request check_output(const request_shape& shape, const table_view& out);

/// The request's own gradient, or else a seeded one, as a table of one column in the output's type.
table output_gradient(const lookup_setup& setup);

/// Checks the tables after the first training step.
checked_request check_first_step(const request_shape& shape, const training_setup& setup,
                                 training_runner& trained);

/// Refuses tables too large to train and check in memory.
void require_room(const command_options& options, const table_set& tables);

}  // namespace rowpool::bench
