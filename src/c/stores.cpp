#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "src/c/store.hpp"

namespace rp = rowpool;
using rp::c::guarded;
using rp::c::require;

namespace {

rp::result<rp::storage::schema> schema_of(const rowpool_store_args& args) {
  ROWPOOL_TRY(rp::c::check_structs(args.tables, args.table_count, "tables"));
  rp::storage::schema made{.seed = args.seed};
  made.initial_range = args.initial_range != 0 ? args.initial_range : made.initial_range;
  for (std::size_t t = 0; t < args.table_count; ++t) {
    const rowpool_stored_table& given = rp::c::element(args.tables, t);
    const std::string name = rp::detail::concat("tables[", t, "]");
    ROWPOOL_TRY(require(given.name, name + ".name"));
    ROWPOOL_TRY(rp::c::check_structs(given.like, given.like != nullptr ? 1 : 0, name + ".like"));
    made.tables.push_back(
        {given.name, given.is_virtual != 0 ? std::nullopt : std::optional(given.rows), given.width,
         given.like != nullptr ? rp::c::layout_of(*given.like) : rp::row_layout{},
         given.state_columns, given.tracks_usage != 0});
  }
  const auto name_optimizer = [&](const auto& settings) {
    made.optimizer = settings.name;
    return rp::status{};
  };
  ROWPOOL_TRY(args.optimizer != nullptr ? rp::c::with_settings(args.optimizer, name_optimizer)
                                        : rp::status{});
  return made;
}

rp::status hand_over(const auto& opened, rowpool_store** store) {
  ROWPOOL_TRY(opened.status());
  *store = new rowpool_store{*opened};
  return {};
}

/// Runs `body(ids, the bytes of their records)`. The store refuses a table that it lacks.
template <class Body>
rowpool_status with_rows(const rowpool_store* store, std::int32_t table, const std::int64_t* ids,
                         std::size_t count, const Body& body) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(store, "store"));
    const auto given = rp::c::ids_of(ids, count);
    ROWPOOL_TRY(given.status());
    const std::int64_t bytes = std::max<std::int64_t>(rowpool_store_record_bytes(store, table), 0);
    return body(*given, count * static_cast<std::size_t>(bytes));
  });
}

}  // namespace

rowpool_status rowpool_store_open(const rowpool_store_args* args, rowpool_store** store) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(rp::c::check_structs(args, 1, "args"));
    ROWPOOL_TRY(require(store, "store"));
    const rp::storage::file_store_options options{args->read_only != 0, args->no_direct_io == 0,
                                                  args->no_io_uring == 0, args->segment_bytes};
    if (args->folder == nullptr && (args->tables == nullptr || options.read_only)) {
      return rp::c::invalid("folder is null; a store in memory needs tables, and is writable");
    }
    if (args->tables == nullptr) {
      return hand_over(rp::storage::reopen_file_store(args->folder, options), store);
    }
    const auto tables = schema_of(*args);
    ROWPOOL_TRY(tables.status());
    return args->folder != nullptr
               ? hand_over(rp::storage::open_file_store(args->folder, *tables, options), store)
               : hand_over(rp::storage::make_memory_store(*tables), store);
  });
}

void rowpool_store_destroy(rowpool_store* store) { delete store; }

int64_t rowpool_store_record_bytes(const rowpool_store* store, int32_t table) {
  const auto* found = store != nullptr ? rp::c::table_in(store->rows->schema(), table) : nullptr;
  return found != nullptr ? found->record_bytes() : -1;
}

rowpool_status rowpool_store_get(const rowpool_store* store, int32_t table, const int64_t* ids,
                                 size_t count, int32_t unseen, void* records, uint8_t* found) {
  return with_rows(store, table, ids, count, [&](auto given, std::size_t bytes) {
    return store->rows->get(
        {table, given, rp::c::bytes_of(records, bytes), {found, found != nullptr ? count : 0}},
        rp::c::enum_of<rp::storage::unseen_rows>(unseen));
  });
}

rowpool_status rowpool_store_put(rowpool_store* store, int32_t table, const int64_t* ids,
                                 size_t count, const void* records) {
  return with_rows(store, table, ids, count, [&](auto given, std::size_t bytes) {
    return store->rows->put({table, given, rp::c::bytes_of(const_cast<void*>(records), bytes)});
  });
}

rowpool_status rowpool_store_erase(rowpool_store* store, int32_t table, const int64_t* ids,
                                   size_t count) {
  return with_rows(store, table, ids, count, [&](auto given, std::size_t /*bytes*/) {
    return store->rows->erase(table, given);
  });
}

rowpool_status rowpool_store_commit(rowpool_store* store, const rowpool_training_step* step) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(store, "store"));
    return step != nullptr ? store->rows->commit({step->count, step->learning_rate})
                           : store->rows->commit();
  });
}
