#pragma once

#include <rowpool/storage/row_store.hpp>

namespace rowpool::storage::detail {

/// Fills the records whose `found` is 0, or refuses the first of them.
status fill_unseen(const schema& tables, const rows_to_read& batch, unseen_rows unseen);

}  // namespace rowpool::storage::detail
