// What the RocksDB store keeps, and which folders and settings it takes.

#include <csignal>
#include <thread>

#include <rowpool/storage/detail/store_access.hpp>

#include "tests/storage/rocksdb_stores.hpp"
#include "tests/storage/trainee.hpp"
#include "tests/support/limit.hpp"

namespace rowpool::test {
namespace {

/// Neither a writer nor a reader opens the folder, or changes it.
void check_refused(const std::string& folder, std::initializer_list<std::string_view> words) {
  const auto before = read_folder(folder);
  for (const bool read_only : {false, true}) {
    check_error(open_rocks(folder, {.read_only = read_only}).status(), errc::bad_file, words);
  }
  CHECK((read_folder(folder) == before));
}

TEST_CASE("a RocksDB store of format version 1 opens with its rows, unseen ones too") {
  const scratch folder;
  fs::copy(ROWPOOL_TESTS_DIR "/storage/store-v1-rocksdb", folder / "old");
  const longs last{detail::int64_max};
  const contents stored{{{1, 4999}, records_of(two_tables(), 0, {1, 4999}, 1)},
                        {last, records_of(two_tables(), 1, last, 2)}};
  std::int64_t commits = 2;
  for (const bool read_only : {true, false, false, true}) {
    const auto store = open_rocks(folder / "old", {.read_only = read_only}).value();
    require_holds(*store, stored);
    CHECK(store->last_commit().number == commits);
    CHECK(store->last_commit().step.count == 12);
    CHECK(store->last_commit().step.learning_rate == 0.5F);
    CHECK(storage::detail::store_access::notes_of(*store).predates_origins);
    // What the first release read.
    const octets erased = get(*store, 0, {2});
    CHECK(detail::load<float>(erased.data()) == -0.00913076475F);
    CHECK(detail::load<float>(&erased[92]) == -0.00137475843F);
    const std::array<std::uint8_t, 12> unseen{84, 21, 14, 161, 58, 111, 12, 186, 5};
    CHECK(std::ranges::equal(get(*store, 1, {5}), std::as_bytes(std::span(unseen))));
    if (!read_only) {
      require_ok(store->commit());
      ++commits;
    }
  }
}

TEST_CASE("a RocksDB store keeps its tables' origins") {
  const scratch folder;
  storage::schema shard = two_tables();
  shard.tables[0].origin = {3, 100, 8};
  const octets unseen = get(*storage::make_memory_store(shard).value(), 0, {5});
  require_ok(storage::open_rocksdb_store(folder / "store", shard).value()->commit());
  CHECK(get(*open_rocks(folder / "store").value(), 0, {5}) == unseen);
  CHECK(get(*open_rocks(folder / "store", {.read_only = true}).value(), 0, {5}) == unseen);
}

TEST_CASE("rows beyond any memtable are dropped by a close or a kill") {
  const scratch folder;
  const storage::schema tables{{{"wide", std::nullopt, 1024}}};
  const longs committed = from_to(0, 100);
  const auto write_and_commit = [&] {
    auto store = storage::open_rocksdb_store(folder / "store", tables).value();
    store->put({0, committed, records_of(tables, 0, committed, 1)}).throw_if_error();
    store->commit({7}).throw_if_error();
    store->erase(0, longs{99}).throw_if_error();
    const octets megabytes(std::size_t{4} << 20);
    for (std::int64_t first = 100; first < 36'000; first += 1024) {
      store->put({0, from_to(first - 100, first + 924), megabytes}).throw_if_error();
    }
    return store;
  };
  if (GENERATE(true, false)) {
    const pid_t child = start_child([&] { return write_and_commit() && std::raise(SIGKILL) == 0; });
    REQUIRE(wait_for_child(child) == -SIGKILL);
    CHECK(bytes_in(folder / "store") > 1 << 20);
  } else {
    CHECK(write_and_commit()->ids(0).value().size() > 35'000);
  }
  const auto store = storage::open_rocksdb_store(folder / "store", tables).value();
  require_holds(*store, {{committed, records_of(tables, 0, committed, 1)}});
  CHECK(store->last_commit().step.count == 7);
  CHECK(bytes_in(folder / "store") < 1 << 20);
}

TEST_CASE("a savepoint outlasts the flushes and compactions that follow it") {
  const scratch folder;
  auto store = storage::open_rocksdb_store(folder / "store", trainee::tables(), restless).value();
  require_ok(store->put({0, longs{899}, records_of(store->schema(), 0, {899}, 1)}));
  const contents saved = contents_of(*store);
  for (int round = 0; round < 2; ++round) {
    require_ok(trainee(store, 32).train_some(60));
    require_holds(*store, saved);
  }
  CHECK(store->last_commit().number == 0);
  store.reset();
  require_holds(*storage::open_rocksdb_store(folder / "store", trainee::tables()).value(),
                contents(2));
}

TEST_CASE("a folder that is no whole RocksDB store is refused, and left as it is") {
  const scratch folder;
  const std::string path = folder / "store";
  ledger changes(1);
  change_and_commit(*open_rocks(path).value(), changes);
  // A writer would remove this one.
  std::ignore = folder.write("store/000999.sst", "uncommitted");
  const fs::path table = files_named(path, ".sst").front();

  SECTION("without CURRENT") {
    fs::remove(path + "/CURRENT");
    check_refused(path, {"CURRENT", "missing"});
  }
  SECTION("with an empty CURRENT") {
    fs::resize_file(path + "/CURRENT", 0);
    check_refused(path, {"CURRENT", "damaged"});
  }
  SECTION("without its manifest") {
    fs::remove(files_named(path, "MANIFEST").at(0));
    check_refused(path, {"MANIFEST", "missing"});
  }
  SECTION("without a table file") {
    fs::remove(table);
    check_refused(path, {table.filename().native()});
  }
  SECTION("with a short table file") {
    fs::resize_file(table, fs::file_size(table) - 1);
    check_refused(path, {path});
  }
  SECTION("a file store") {
    require_ok(storage::open_file_store(folder / "other", two_tables()).status());
    check_refused(folder / "other", {"CURRENT"});
  }
  SECTION("with other tables") {
    const auto before = read_folder(path);
    check_invalid(storage::open_rocksdb_store(path, {{{"t", 1, 1}}}).status(), {path});
    CHECK((read_folder(path) == before));
  }
  SECTION("for a reader, a missing or empty one") {
    CHECK(!open_rocks(folder / "none", {.read_only = true}));
    REQUIRE(fs::create_directory(folder / "none"));
    CHECK(!open_rocks(folder / "none", {.read_only = true}));
    CHECK(fs::is_empty(folder / "none"));
  }
}

TEST_CASE("a damaged RocksDB manifest is never taken for an earlier commit") {
  const scratch folder;
  ledger changes(1);
  change_and_commit(*open_rocks(folder / "store").value(), changes);
  const fs::path path = files_named(folder / "store", "MANIFEST").at(0);
  const std::string whole = read_file(path);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ 1 << at % 7);
    for (const std::string& damaged : {whole.substr(0, at), flipped}) {
      CAPTURE(at, damaged.size(), whole.size());
      std::ofstream(path, std::ios::binary) << damaged;
      // The last few bytes may be about the write-ahead log alone.
      if (const auto store = open_rocks(folder / "store", {.read_only = true})) {
        REQUIRE((*store)->last_commit().number == 2);
        require_holds(**store, changes.expected());
      } else {
        REQUIRE(store.status().code() == errc::bad_file);
      }
    }
  }
}

TEST_CASE("commits to a linked copy of a RocksDB store leave the original as it is") {
  const scratch folder;
  ledger changes(2, 3000);
  change_and_commit(*open_rocks(folder / "store", restless).value(), changes);
  const contents original = changes.expected();
  const auto before = read_folder(folder / "store");
  fs::create_directory(folder / "copy");
  const auto links =
      GENERATE(fs::copy_options::create_hard_links, fs::copy_options::create_symlinks);
  for (const auto& [name, bytes] : before) {
    fs::copy(folder / "store/" + name, folder / "copy/" + name, links);
  }
  change_and_commit(*open_rocks(folder / "copy", restless).value(), changes, 10);
  CHECK((read_folder(folder / "store") == before));
  require_holds(*open_rocks(folder / "copy").value(), changes.expected());
  require_holds(*open_rocks(folder / "store").value(), original);
}

TEST_CASE("readers beside a compacting writer keep their commit, and its files only so long") {
  const scratch folder;
  const std::string path = folder / "store";
  auto store = open_rocks(path, restless, std::make_shared<watched_disk>()).value();
  ledger changes(3, 3000);
  std::vector<contents> commits{contents(2)};
  std::atomic<std::int64_t> committed = 0;
  std::atomic<bool> went_back = false;
  std::vector<result<std::shared_ptr<storage::row_store>>> readers;
  // With a limit, a reader opens most of its files only when it reads them.
  const storage::rocksdb_options lazy{.read_only = true, .settings = "max_open_files=20"};
  std::jthread opening([&](const std::stop_token& stop) {
    while (!stop.stop_requested() && readers.size() < 100) {
      const std::int64_t least = committed;
      const auto& opened = readers.emplace_back(open_rocks(path, lazy));
      went_back = went_back || (opened && (*opened)->last_commit().number < least);
      std::this_thread::sleep_for(std::chrono::milliseconds(3));
    }
  });
  for (int round = 0; round < 40; ++round) {
    change_and_commit(*store, changes, 1);
    commits.push_back(changes.expected());
    ++committed;
  }
  opening = {};
  CHECK(!went_back);
  readers.push_back(open_rocks(path, lazy));
  change_and_commit(*store, changes, 10);
  store.reset();
  for (const auto& each : readers) {
    require_ok(each.status());
    require_holds(**each, commits.at(static_cast<std::size_t>((*each)->last_commit().number)));
  }

  const auto pinned = read_folder(path);
  require_holds(*open_rocks(path, lazy).value(), changes.expected());
  CHECK((read_folder(path) == pinned));
  readers.clear();
  require_ok(open_rocks(path).status());
  CHECK(read_folder(path).size() < pinned.size());
}

TEST_CASE("a RocksDB store has more files than the process may open") {
  const scratch folder;
  const storage::schema tables{{{"wide", std::nullopt, 2000}}};
  const longs ids = from_to(0, 400);
  const octets records = records_of(tables, 0, ids, 1);
  const lowered_limit few(RLIMIT_NOFILE, 256);
  auto store = storage::detail::rocks::open_store(folder / "store", tables,
                                                  {.settings = "disable_auto_compactions=true"},
                                                  std::make_shared<watched_disk>())
                   .value();
  std::vector<std::shared_ptr<const storage::row_reader>> snapshots;
  for (const std::int64_t id : ids) {
    require_ok(store->put({0, longs{id}, records_of(tables, 0, {id}, 1)}));
    id < 395 ? require_ok(store->commit()) : snapshots.push_back(store->snapshot().value());
  }
  CHECK(files_named(folder / "store", ".sst").size() > 400);
  for (const auto& each : snapshots) {
    CHECK(contents_of(*each)[0].first.size() > 395);
  }
  for (const bool read_only : {true, false}) {
    store.reset();
    store = storage::open_rocksdb_store(folder / "store", tables, {.read_only = read_only}).value();
    require_ok(read_only ? status{} : store->commit());
    require_holds(*store, {{ids, records}});
  }
}

TEST_CASE("settings that would undo a promise are refused") {
  const scratch folder;
  for (const auto& [settings, name] : std::map<std::string, std::string_view>{
           {"paranoid_checks=false", "paranoid_checks"},
           {"best_efforts_recovery=true", "best_efforts_recovery"},
           {"compaction_style=kCompactionStyleFIFO", "compaction_style"},
           {"max_manifest_file_size=1000000", "max_manifest_file_size"},
           {"block_based_table_factory={checksum=kNoChecksum}", "checksum"},
           {"table_factory=PlainTable", "table_factory"},
           {"comparator=rocksdb.ReverseBytewiseComparator", "comparator"},
           {"persist_stats_to_disk=true", "persist_stats_to_disk"},
           {"track_and_verify_wals_in_manifest=true", "track_and_verify_wals_in_manifest"},
           {"no_such_option=1", "no_such_option"}}) {
    check_invalid(open_rocks(folder / "store", {.settings = settings}).status(), {name});
  }
  CHECK(!open_rocks(folder / "store", {.settings = "create_if_missing=false"}));
  CHECK(folder.files() == 0);
  const storage::rocksdb_options only_new{.settings = "error_if_exists=true"};
  require_ok(open_rocks(folder / "store", only_new).status());
  check_error(open_rocks(folder / "store", only_new).status(), errc::io_error, {"error_if_exists"});
}

TEST_CASE("other settings keep the promises") {
  const scratch folder;
  const std::string more = GENERATE(
      as<std::string>(), "use_direct_reads=true;use_direct_io_for_flush_and_compaction=true",
      "allow_mmap_reads=true", "enable_blob_files=true;enable_blob_garbage_collection=true",
      "compaction_style=kCompactionStyleUniversal", "prefix_extractor=fixed:8",
      "avoid_flush_during_shutdown=false;avoid_unnecessary_blocking_io=true",
      "max_background_jobs=8;max_subcompactions=4");
  CAPTURE(more);
  const storage::rocksdb_options options{.settings = restless.settings + ";" + more +
                                                     ";wal_dir=" + folder / "elsewhere"};
  auto store = open_rocks(folder / "store", options).value();
  ledger changes(4, 3000);
  change_and_commit(*store, changes);
  const auto snapshot = store->snapshot().value();
  const contents early = changes.expected();
  change_and_commit(*store, changes, 8);
  require_ok(store->erase(0, from_to(0, 3000)));
  store.reset();
  require_holds(*snapshot, early);
  require_holds(*open_rocks(folder / "store", options).value(), changes.expected());
  CHECK(folder.files() == 1);
}

}  // namespace
}  // namespace rowpool::test
