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

rp::storage::table_spec spec_of(const rowpool_stored_table& given, const std::string& name) {
  return {require(given.name, name + ".name"),
          if_given(given.is_virtual != 0 || (given.hashed != 0 && given.rows == 0) ? nullptr
                                                                                   : &given.rows),
          given.width,
          layout_of(checked_or_zeros(given.like, name + ".like")),
          given.state_columns,
          given.tracks_usage != 0,
          {},
          given.hashed != 0};
}

rp::storage::schema schema_of(const rowpool_store_args& args) {
  rp::storage::schema made{.tables = convert_each(args.tables, args.table_count, "tables", spec_of),
                           .seed = args.seed};
  made.initial_range = args.initial_range != 0 ? args.initial_range : made.initial_range;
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
    const rp::storage::in_place_options options{names_of(args->tables, args->table_count),
                                                args->no_direct_io == 0, args->no_io_uring == 0};
    *store =
        new rowpool_store{rp::storage::open_in_place(require(args->path, "path"), options).value()};
  });
}

rowpool_status rowpool_store_refresh(rowpool_store* store, int32_t* moved) {
  return guarded([&] { give(moved, require(store, "store")->rows->refresh().value()); });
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
