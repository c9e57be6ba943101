// Read-only stores that follow their writer.

#include "tests/storage/kinds.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("a read-only store moves on by any number of commits, and its snapshots stay") {
  const std::string kind = GENERATE(from_range(with_rocksdb({"file"})));
  const scratch folder;
  const store_pointer writer = open_store(kind, folder / "store").value();
  const store_pointer reader = open_store(kind, folder / "store", two_tables(), true).value();
  CHECK(!reader->refresh().value());
  CHECK(!writer->refresh().value());
  ledger changes(3);
  for (const int commits : {1, 1, 2, kind == "file" ? 60 : 3, 1, 7}) {
    const contents before = changes.expected();
    const auto snapshot = reader->snapshot().value();
    for (int commit = 0; commit < commits; ++commit) {
      require_ok(changes.change(*writer));
      require_ok(changes.change(*writer));
      require_ok(writer->commit());
    }
    require_holds(*reader, before);
    CHECK(reader->refresh().value());
    CHECK(reader->last_commit().number == writer->last_commit().number);
    require_holds(*reader, changes.expected());
    require_holds(*snapshot, before);
    require_ok(reader->verify());
  }
}

TEST_CASE("a refresh drops a row whose erasure has been reclaimed, and frees the old segments") {
  const scratch folder;
  const store_pointer writer = open_store("file", folder / "store").value();
  const longs ids = from_to(0, 1000);
  const auto write = [&](const longs& some) {
    require_ok(writer->put({0, some, records_of(two_tables(), 0, some, 1)}));
    require_ok(writer->commit());
  };
  write({4000});
  const store_pointer reader = open_store("file", folder / "store", two_tables(), true).value();
  require_ok(writer->erase(0, longs{4000}));
  for (int round = 0; round < 8; ++round) {
    write(ids);
  }
  CHECK(std::filesystem::exists(folder / "store/00000000.rows"));
  CHECK(reader->refresh().value());
  CHECK(reader->ids(0).value() == ids);
  require_ok(writer->commit());
  CHECK(!std::filesystem::exists(folder / "store/00000000.rows"));

  std::filesystem::copy_file(ROWPOOL_TESTS_DIR "/storage/store-v1/MANIFEST",
                             folder / "store/MANIFEST",
                             std::filesystem::copy_options::overwrite_existing);
  check_error(reader->refresh().status(), errc::io_error, {"another store"});
  CHECK(reader->ids(0).value() == ids);
}

TEST_CASE("a refresh follows its own store, and not a linked copy") {
  namespace fs = std::filesystem;
  const scratch folder;
  const auto write = [](storage::row_store& to, std::uint64_t version) {
    require_ok(to.put({0, longs{7}, records_of(two_tables(), 0, {7}, version)}));
    require_ok(to.commit());
  };
  const store_pointer writer = open_store("file", folder / "store").value();
  write(*writer, 1);
  const store_pointer reader = open_store("file", folder / "store", two_tables(), true).value();
  fs::copy(folder / "store", folder / "copy",
           fs::copy_options::create_hard_links | fs::copy_options::recursive);
  write(*writer, 2);
  write(*open_store("file", folder / "copy").value(), 3);
  CHECK(reader->refresh().value());
  CHECK(get(*reader, 0, {7}) == records_of(two_tables(), 0, {7}, 2));
}

TEST_CASE("tiered tables follow a refresh, and miss only the rows that have changed") {
  const std::string kind = GENERATE(from_range(with_rocksdb({"file"})));
  const std::int64_t cache_rows = GENERATE(0, 256);
  const scratch folder;
  const storage::schema tables{{{"t", 100, 1}}};
  const store_pointer writer = open_store(kind, folder / "store", tables).value();
  const longs ids = from_to(0, 100);
  floats values(100, 1);
  require_ok(writer->put({0, ids, std::as_bytes(std::span(values))}));
  require_ok(writer->commit());
  const store_pointer reader = open_store(kind, folder / "store", tables, true).value();
  const cpu::executor exec;
  const auto tiers =
      storage::make_tiered(
          exec, reader, {{}},
          {.cache_rows = cache_rows, .unseen = storage::unseen_rows::zeros, .host_cache_rows = 256})
          .value();
  const auto prefetch = [&] {
    return tiers.prefetch(std::array{feature_bags{.indices = ids, .length = 1}}).value();
  };
  const storage::batch old = prefetch();

  values[7] = 5;
  values[8] = 0;
  require_ok(writer->put({0, longs{7}, std::as_bytes(std::span(&values[7], 1))}));
  require_ok(writer->erase(0, longs{8}));
  require_ok(writer->commit());
  CHECK(reader->refresh().value());
  CHECK(pooled(exec, tiers.forward(), prefetch().wait().value(), 100) == values);
  CHECK(pooled(exec, tiers.forward(), old.wait().value(), 100) == floats(100, 1));
  CHECK(tiers.statistics().cache.misses == 102);
}

}  // namespace
}  // namespace rowpool::test
