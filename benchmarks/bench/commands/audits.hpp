#pragma once

// Judges a first request's results by the reference. Failures throw `error`.

#include "benchmarks/bench/inputs/request_shape.hpp"

namespace rowpool::bench {

audit check_output(const request_shape& shape, const table_view& out);

/// The request's own, or else seeded, as a table of one column in the output's type.
table output_gradient(const lookup_setup& setup);

/// Of the tables after the first step.
audit check_first_step(const request_shape& shape, const training_setup& setup,
                       training_runner& trained);

/// Refuses tables too large to train and check in memory.
void require_room(const options& given, const table_set& tables);

}  // namespace rowpool::bench
