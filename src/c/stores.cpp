#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "src/c/store.hpp"

namespace rp = rowpool;
using namespace rp::c;

namespace {

rp::storage::schema schema_of(const rowpool_store_args& args) {
  check_structs(args.tables, args.table_count, "tables");
  rp::storage::schema made{.seed = args.seed};
  made.initial_range = args.initial_range != 0 ? args.initial_range : made.initial_range;
  for (std::size_t t = 0; t < args.table_count; ++t) {
    const rowpool_stored_table& given = element(args.tables, t);
    const std::string name = rp::detail::concat("tables[", t, "]");
    require(given.name, name + ".name");
    check_structs(given.like, given.like != nullptr ? 1 : 0, name + ".like");
    made.tables.push_back(
        {given.name, given.is_virtual != 0 ? std::nullopt : std::optional(given.rows), given.width,
         given.like != nullptr ? layout_of(checked(given.like, "like")) : rp::row_layout{},
         given.state_columns, given.tracks_usage != 0});
  }
  if (args.optimizer != nullptr) {
    settings_of(args.optimizer);  // Only for its checks.
    made.optimizer = optimizer_name(args.optimizer->kind);
  }
  return made;
}

std::shared_ptr<rp::storage::row_store> open_store(const rowpool_store_args& args) {
  const rp::storage::file_store_options options{args.read_only != 0, args.no_direct_io == 0,
                                                args.no_io_uring == 0, args.segment_bytes};
  if (args.folder == nullptr) {
    if (args.tables == nullptr || options.read_only) {
      refuse("folder is null; a store in memory needs tables, and is writable");
    }
    return rp::storage::make_memory_store(schema_of(args)).value();
  }
  return args.tables != nullptr
             ? rp::storage::open_file_store(args.folder, schema_of(args), options).value()
             : rp::storage::reopen_file_store(args.folder, options).value();
}

/// The memory of `count` records. It is empty for a table that the store lacks, and will refuse.
std::span<std::byte> records_of(const rowpool_store* store, std::int32_t table, const void* records,
                                std::size_t count) {
  const std::int64_t bytes = std::max<std::int64_t>(rowpool_store_record_bytes(store, table), 0);
  return bytes_of(const_cast<void*>(records), count * static_cast<std::size_t>(bytes));
}

}  // namespace

rowpool_status rowpool_store_open(const rowpool_store_args* args, rowpool_store** store) {
  return guarded([&] {
    check_structs(args, 1, "args");
    require(store, "store");
    *store = new rowpool_store{open_store(*args)};
  });
}

void rowpool_store_destroy(rowpool_store* store) { delete store; }

rowpool_status rowpool_store_open_in_place(const rowpool_in_place_args* args,
                                           rowpool_store** store) {
  return guarded([&] {
    check_structs(args, 1, "args");
    require(store, "store");
    rp::storage::in_place_options options{{}, args->no_direct_io == 0, args->no_io_uring == 0};
    for (std::size_t t = 0; t < args->table_count; ++t) {
      options.tables.emplace_back(require(require(args->tables, "tables")[t], "a table's name"));
    }
    *store =
        new rowpool_store{rp::storage::open_in_place(require(args->path, "path"), options).value()};
  });
}

rowpool_status rowpool_store_refresh(rowpool_store* store, int32_t* moved) {
  return guarded([&] {
    const bool is_newer = require(store, "store")->rows->refresh().value();
    if (moved != nullptr) {
      *moved = is_newer ? 1 : 0;
    }
  });
}

rowpool_status rowpool_store_verify(const rowpool_store* store) {
  return guarded([&] { return require(store, "store")->rows->verify(); });
}

int64_t rowpool_store_record_bytes(const rowpool_store* store, int32_t table) {
  const auto* found = store != nullptr ? table_in(store->rows->schema(), table) : nullptr;
  return found != nullptr ? found->record_bytes() : -1;
}

rowpool_status rowpool_store_get(const rowpool_store* store, int32_t table, const int64_t* ids,
                                 size_t count, int32_t unseen, void* records, uint8_t* found) {
  return guarded([&] {
    require(store, "store");
    return store->rows->get({table,
                             ids_of(ids, count),
                             records_of(store, table, records, count),
                             {found, found != nullptr ? count : 0}},
                            enum_of<rp::storage::unseen_rows>(unseen));
  });
}

rowpool_status rowpool_store_put(rowpool_store* store, int32_t table, const int64_t* ids,
                                 size_t count, const void* records) {
  return guarded([&] {
    require(store, "store");
    return store->rows->put({table, ids_of(ids, count), records_of(store, table, records, count)});
  });
}

rowpool_status rowpool_store_erase(rowpool_store* store, int32_t table, const int64_t* ids,
                                   size_t count) {
  return guarded([&] { return require(store, "store")->rows->erase(table, ids_of(ids, count)); });
}

rowpool_status rowpool_store_commit(rowpool_store* store, const rowpool_training_step* step) {
  return guarded([&] {
    require(store, "store");
    return step != nullptr ? store->rows->commit({step->count, step->learning_rate})
                           : store->rows->commit();
  });
}
