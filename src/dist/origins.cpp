#include "src/dist/origins.hpp"

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/store_access.hpp>

namespace rowpool::dist::detail {
namespace {

using storage::detail::spec_of;
using storage::detail::store_access;

storage::table_origin origin_of(const topology& all, const own_shard& each) {
  const shard& part = at(all.shards, each.number);
  return {part.table, part.first_row, part.first_column};
}

/// A store from before origins keeps the unseen rows that it has always had.
bool needs_origin(const topology& all, const local_tables& own, const own_shard& each) {
  return each.where == in_tiers && !store_access::notes_of(*own.store).predates_origins &&
         spec_of(own.store->schema(), each.table).origin != origin_of(all, each);
}

}  // namespace

status check_origins(const topology& all, const local_tables& own) {
  for (const own_shard& each : own.shards) {
    if (!needs_origin(all, own, each)) {
      continue;
    }
    // Rows that were put into a table before it was any shard are taken as this one's.
    const storage::table_spec& spec = spec_of(own.store->schema(), each.table);
    if (!spec.origin) {
      continue;
    }
    const auto ids = own.store->ids(each.table);
    ROWPOOL_TRY(about(ids.status(), all.name_of(each.number)));
    if (!ids->empty()) {
      return invalid(all.name_of(each.number), ": the store's table '", spec.name,
                     "' has the rows of another shard, which starts at row ",
                     spec.origin->first_row, " and column ", spec.origin->first_column,
                     " of table ", spec.origin->table,
                     "; to change the shards, load a checkpoint into new stores");
    }
  }
  return {};
}

void bind_origins(const topology& all, const local_tables& own) {
  for (const own_shard& each : own.shards) {
    if (needs_origin(all, own, each)) {
      store_access::set_origin(*own.store, each.table, origin_of(all, each));
    }
  }
}

}  // namespace rowpool::dist::detail
