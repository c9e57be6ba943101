#include "src/dist/local_tables.hpp"

#include <algorithm>
#include <set>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/staged_request.hpp>
#include <rowpool/storage/detail/store_access.hpp>

namespace rowpool::dist::detail {
namespace {

using storage::detail::store_access;

status check_fit(const topology& all, const shard& wanted, std::int64_t rows, std::int64_t width,
                 row_format format) {
  const row_format expected = at(all.whole.tables, wanted.table).layout.format;
  return rows == wanted.rows && width == wanted.columns && format == expected
             ? status{}
             : invalid("its rows are ", rows, " x ", width, " ", to_string(format), "; expected ",
                       wanted.rows, " x ", wanted.columns, " ", to_string(expected));
}

/// A row-wise mean is divided by the rank that sends the bag, which cannot know the ids that a
/// shard `skips`.
status check_hashed(const topology& all, const shard& part, bool is_hashed, bool skips) {
  if (is_hashed != at(all.whole.tables, part.table).hashed) {
    return invalid("its rows are ", is_hashed ? "" : "not ",
                   "keyed by any id; expected table_spec::hashed to say the same");
  }
  const auto is_mean = [&](const feature& each) {
    return each.table == part.table && each.pooling == pooling::mean;
  };
  return skips && !all.whole.sequence && all.divides_rows(part.table) &&
                 std::ranges::any_of(all.whole.features, is_mean)
             ? invalid(
                   "it is row-wise and leaves unknown ids out of a mean; expected it whole or "
                   "column-wise, or unknown_id::count")
             : status{};
}

result<own_shard> check_shard(const topology& all, int number, const trained_table& given,
                              int table) {
  const table_view& rows = given.weights();
  const shard& wanted = at(all.shards, number);
  const bool has_keys = rows.remap.kind == remap_kind::keys;
  ROWPOOL_TRY(check_hashed(all, wanted, has_keys, skips_unknown(rows.remap)));
  ROWPOOL_TRY(
      check_fit(all, wanted, has_keys ? wanted.rows : rows.ids(), rows.width, rows.layout.format));
  if (has_keys && !given.is_frozen()) {
    return invalid(
        "its rows have keys; expected them frozen, or to train them a hashed table of a store, "
        "such as one from make_memory_store()");
  }
  if (rows.remap.unknown == unknown_id::fault) {
    return invalid(
        "unknown ids are faults, which only their own rank could report; expected another rule");
  }
  if (!given.is_frozen() && rows.remap.kind != remap_kind::none) {
    return invalid("its rows are remapped; expected them frozen");
  }
  return own_shard{
      number, in_memory, table, given.is_frozen(), rows.layout.format, given.state().shape[1]};
}

result<own_shard> check_shard(const topology& all, int number, stored_shard given,
                              const local_shards& own, std::set<int>& taken) {
  if (!own.store) {
    return invalid("it is stored, but the store is null");
  }
  ROWPOOL_TRY(storage::detail::check_table_number(own.store->schema(), given.table));
  if (!taken.insert(given.table).second) {
    return invalid("table ", given.table, " of the store is another shard already");
  }
  const storage::table_spec& spec = at(own.store->schema().tables, given.table);
  const shard& wanted = at(all.shards, number);
  const row_format format = spec.layout.format;
  ROWPOOL_TRY(check_hashed(all, wanted, spec.hashed, own.tiers.admission && !spec.rows));
  ROWPOOL_TRY(check_fit(all, wanted, spec.rows.value_or(wanted.rows), spec.width, format));
  return own_shard{number, in_tiers,          given.table, !takes_any_value(format),
                   format, spec.state_columns};
}

/// The origin that a shard's table in the store must change to, if any. A store from before origins
/// keeps the unseen rows that it has always had.
std::optional<storage::table_origin> new_origin(const topology& all, const local_tables& own,
                                                const own_shard& each) {
  const shard& part = at(all.shards, each.number);
  const table_spec& whole = at(all.whole.tables, part.table);
  // Which hashes a shard has depends on all three numbers.
  const auto hashes = static_cast<std::int64_t>(
      mix(mix(mix(to_size(whole.rows)) + to_size(part.rows)) + to_size(part.first_row)) >> 1);
  const storage::table_origin origin{part.table,
                                     !whole.hashed            ? part.first_row
                                     : part.rows < whole.rows ? hashes
                                                              : 0,
                                     part.first_column};
  const bool changes = each.where == in_tiers &&
                       !store_access::notes_of(*own.store).predates_origins &&
                       at(own.store->schema().tables, each.table).origin != origin;
  return changes ? std::optional(origin) : std::nullopt;
}

/// Refuses a stored table that has the rows of another shard. Rows that were put into a table
/// before it was any shard are taken as the new one's.
status check_unclaimed(storage::row_store& store, int table) {
  const storage::table_spec& spec = at(store.schema().tables, table);
  if (!spec.origin) {
    return {};
  }
  const auto ids = store.ids(table);
  return !ids || ids->empty()
             ? ids.status()
             : invalid("the store's table '", spec.name,
                       "' has the rows of another shard, which starts at row ",
                       spec.origin->first_row, " and column ", spec.origin->first_column,
                       " of table ", spec.origin->table,
                       "; to change the shards, load a checkpoint into new stores");
}

/// A row-wise shard has only some of a bag, so it sums, and the bag's own rank makes the mean.
feature incoming_feature(const topology& all, const piece& each, int table) {
  const feature& whole = at(all.whole.features, each.feature);
  feature made{table, whole.pooling, whole.weighting};
  if (all.whole.sequence || all.divides_rows(whole.table)) {
    made.pooling = pooling::sum;
    made.weighting = whole.weighting == weighting::ignore ? weighting::ignore : weighting::scale;
  }
  if (whole.padding_index) {
    made.padding_index = at(all.whole.tables, whole.table).hashed ? whole.padding_index
                                                                  : storage::detail::padding_slot;
  }
  return made;
}

}  // namespace

result<local_tables> local_tables::make(const topology& all, int rank, const local_shards& own,
                                        const device& on) {
  if (const auto count = std::ranges::count(all.shards, rank, &shard::rank);
      count != std::ssize(own.rows)) {
    return invalid("it has ", count, " shards, and gives the rows of ", own.rows.size());
  }
  local_tables made;
  made.store = own.store;
  std::vector<trained_table> tables;
  std::set<int> stored;
  for (int s = 0; s < std::ssize(all.shards); ++s) {
    if (at(all.shards, s).rank != rank) {
      continue;
    }
    const auto& given = own.rows[made.shards.size()];
    const auto* rows = std::get_if<trained_table>(&given);
    const result<own_shard> held =
        rows != nullptr ? check_shard(all, s, *rows, static_cast<int>(tables.size()))
                        : check_shard(all, s, std::get<stored_shard>(given), own, stored);
    ROWPOOL_TRY(about(held.status(), all.name_of(s)));
    made.shards.push_back(*held);
    if (rows != nullptr) {
      tables.push_back(*rows);
    }
  }
  std::array<std::vector<feature>, 2> features;
  const std::vector<piece>& incoming = at(all.pieces, rank);
  for (std::int64_t p = 0; p < std::ssize(incoming); ++p) {
    const own_shard& from =
        *std::ranges::lower_bound(made.shards, at(incoming, p).shard, {}, &own_shard::number);
    features[from.where].push_back(incoming_feature(all, at(incoming, p), from.table));
    made.pieces[from.where].push_back(p);
  }
  const result<trainer> memory = rowpool::make_trainer(on, tables, features[in_memory]);
  ROWPOOL_TRY(about(memory.status(), "among its shards in memory"));
  made.memory = *memory;
  if (tables.size() < made.shards.size()) {
    const auto tiers = storage::make_tiered(on, own.store, features[in_tiers], own.tiers);
    ROWPOOL_TRY(about(tiers.status(), "among its stored shards"));
    made.tiers = *tiers;
  }
  for (const own_shard& each : made.shards) {
    if (new_origin(all, made, each)) {
      ROWPOOL_TRY(about(check_unclaimed(*made.store, each.table), all.name_of(each.number)));
    }
  }
  return made;
}

void local_tables::bind_origins(const topology& all) const {
  for (const own_shard& each : shards) {
    if (const auto origin = new_origin(all, *this, each)) {
      store_access::set_origin(*store, each.table, origin);
    }
  }
}

bool local_tables::trains(placement where) const {
  return std::ranges::any_of(
      shards, [&](const own_shard& each) { return each.where == where && !each.frozen; });
}

int local_tables::shard_in(placement where, int table) const {
  return std::ranges::find_if(
             shards,
             [&](const own_shard& each) { return each.where == where && each.table == table; })
      ->number;
}

status local_tables::check_store(std::string_view optimizer) const {
  if (!trains(in_tiers)) {
    return {};
  }
  ROWPOOL_TRY(storage::detail::check_writable(*store));
  return storage::detail::check_optimizer_name(store->schema(), optimizer);
}

status local_tables::check_state(const topology& all, std::string_view optimizer,
                                 state_layout state) const {
  for (const own_shard& each : shards) {
    const std::int64_t needed = state.columns(at(all.shards, each.number).columns);
    if (!each.frozen && each.state_columns != needed) {
      return invalid(all.name_of(each.number), " has ", each.state_columns, " columns of state; ",
                     optimizer, " needs ", needed);
    }
  }
  return trains(in_tiers) ? storage::detail::check_optimizer_name(store->schema(), optimizer)
                          : status{};
}

status local_tables::check_update(const topology& all, const update_rule& rule,
                                  const training_step& step) const {
  for (const own_shard& each : shards) {
    const shard& part = at(all.shards, each.number);
    if (!each.frozen && !rule.elementwise &&
        part.columns < at(all.whole.tables, part.table).width) {
      return invalid(rule.optimizer.name, " needs whole rows, and ", all.name_of(each.number),
                     " has only some columns; expected sgd, adagrad, adam or another that is "
                     "`elementwise`");
    }
  }
  ROWPOOL_TRY(storage::detail::check_step(step));
  ROWPOOL_TRY(check_settings({{"max_gradient", rule.options.max_gradient}}));
  const auto fits = [&](placement where) {
    return train::check_optimizer(rule.optimizer, *internals::state_of(tables(where)));
  };
  ROWPOOL_TRY(about(fits(in_memory), "among its shards in memory"));
  ROWPOOL_TRY(about(trains(in_tiers) ? fits(in_tiers) : status{}, "among its stored shards"));
  return check_store(rule.optimizer.name);
}

}  // namespace rowpool::dist::detail
