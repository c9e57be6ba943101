#pragma once

// Tells a rank's store where its tables lie in the whole ones, so that an unseen row is the same
// under any sharding.

#include "src/dist/local_tables.hpp"

namespace rowpool::dist::detail {

/// Refuses a stored table that has the rows of another shard.
status check_origins(const topology& all, const local_tables& own);

/// Comes once all ranks have agreed, since a refused call changes no store.
void bind_origins(const topology& all, const local_tables& own);

}  // namespace rowpool::dist::detail
