#pragma once

// A store that is written directly, and what is published from it.

#include <rowpool/io.hpp>

#include "tests/storage/kinds.hpp"
#include "tests/support/by_id.hpp"

namespace rowpool::test {

inline storage::schema published_schema() {
  return {{{.name = "hashed", .width = 4, .tracks_usage = true, .hashed = true},
           {"bounded", 100'000, 4}},
          {},
          3};
}

inline void put_rows(storage::row_store& store, int table, const longs& ids, std::uint64_t seed) {
  const floats records =
      dice(seed).reals(std::ssize(ids) * store.schema().tables.data()[table].record_bytes() / 4);
  require_ok(store.put({table, ids, std::as_bytes(std::span(records))}));
}

/// Commits, unless the store is read-only.
inline status publish_from(storage::row_store& store, const std::string& path,
                           const io::publish_options& how = {}) {
  return storage::snapshot(store.snapshot().value()).publish(cpu::executor(), path, how);
}

inline live_plan live_model(const std::string& path) {
  return io::make_live_plan(cpu::executor(), io::open_model(cpu::executor(), path).value()).value();
}

/// The first rows of both tables of `published_schema`.
inline floats first_rows(const plan& run) {
  const longs ids = raw_ids(0, 400);
  const longs rows = from_to(0, 400);
  return pooled(cpu::executor(), run,
                std::array{feature_bags{.indices = ids, .length = 1},
                           feature_bags{.indices = rows, .length = 1}},
                400);
}

/// The ids that a delta writes to a table, and those that it erases.
inline std::pair<longs, longs> ids_in(const std::string& delta, const std::string& table) {
  const io::safetensors_file file = io::safetensors_file::open(delta).value();
  const io::tensor& erased = *file.find(table + ".erased");
  return {io::load_stored_rows(delta, table).value().ids,
          values_of({reinterpret_cast<const std::int64_t*>(erased.bytes.data()), erased.shape[0]})};
}

}  // namespace rowpool::test
