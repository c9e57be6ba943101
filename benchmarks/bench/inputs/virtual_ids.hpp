#pragma once

#include "benchmarks/bench/inputs/workload.hpp"

namespace rowpool::bench {

/// A snapshot of a virtual table lists the id of each row. For such tables, this turns the ids of a
/// request from a file into rows, and notes the ids that a generated request's rows stand for.
///
/// An id with no row throws `error`, or becomes a bad index if `bounds` tolerates one.
void resolve_virtual_ids(loaded_workload& load, bounds_policy bounds);

/// Gives generated requests the keys of the rows that they name, in tables that have keys.
void replace_rows_by_keys(loaded_workload& load);

}  // namespace rowpool::bench
