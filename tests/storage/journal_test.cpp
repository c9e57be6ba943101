// The record of changes that a store keeps.

#include <filesystem>

#include <rowpool/tables/detail/change_log.hpp>

#include "tests/storage/published.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("a tidied log answers as the whole one does, for as far as it goes back") {
  dice random(6);
  longs log;
  std::vector<detail::change_mark> marks{{9, 0}};
  detail::change_group{{}, 0, marks[0]}.append_to(log);
  for (std::int64_t version = 1; version < 200; ++version) {
    marks.push_back({random.one_in(9) ? version + 9 : marks.back().epoch, version});
    for (std::int64_t table = random.between(0, 1); table < 2; ++table) {
      detail::change_group{draw_raw_ids(random, random.between(1, 4), 30), table, marks.back()}
          .append_to(log);
    }
  }
  for (const std::int64_t most : {1 << 20, 90, 0}) {
    const longs shorter = detail::tidied(log, 2, most).value();
    CHECK(shorter.size() < log.size() / 4);
    std::int64_t answered = 0;
    for (const detail::change_mark& since : marks) {
      const auto found = detail::changes_since(shorter, since, 2).value();
      CHECK((found ? found == detail::changes_since(log, since, 2).value() : answered == 0));
      CHECK((!found || !detail::changes_since(shorter, {since.epoch + 1000, since.version}, 2)));
      answered += found ? 1 : 0;
    }
    CHECK((most == 0    ? answered == 1
           : most == 90 ? answered > 5 && answered < 200
                        : answered == 200));
  }
  CHECK(!detail::changes_since(log, {marks.back().epoch, 200}, 2));
}

TEST_CASE("a journal stays small however often the same rows change") {
  const scratch folder;
  const auto store =
      storage::open_file_store(folder / "store", published_schema(), small_segments).value();
  put_rows(*store, 1, from_to(0, 1000), 0);
  require_ok(publish_from(*store, folder / "model"));
  for (std::uint64_t commit = 0; commit < 150; ++commit) {
    put_rows(*store, 1, from_to(100, 600), commit);
    put_rows(*store, 0, raw_ids(0, 3), commit);
    require_ok(commit == 70 ? publish_from(*store, folder / "half", {.since = folder / "model"})
                            : store->commit());
  }
  CHECK(store->statistics().disk_bytes < 150 * 500 * 8 / 2);
  CHECK(store->statistics().journal_bytes < 8 * (2 * 1000 + 4096 + 1000));
  for (const char* since : {"model", "half"}) {
    require_ok(publish_from(*store, folder / "delta", {.since = folder / since}));
    CHECK(ids_in(folder / "delta", "bounded").first == from_to(100, 600));
  }
}

TEST_CASE("changes too many to note in memory are all in a delta, also after a rollback") {
  const std::string kind = GENERATE(from_range(with_rocksdb({"memory", "file"})));
  const scratch folder;
  const store_pointer store = open_store(kind, folder / "store", published_schema()).value();
  require_ok(publish_from(*store, folder / "model"));
  const longs many = from_to(10, 70'000);
  put_rows(*store, 1, {3}, 0);
  {
    const auto dropped = storage::make_tiered(cpu::executor(), store, {{.table = 1}},
                                              {.cache_rows = 32, .batch_indices = 8})
                             .value();
    const floats zeros(4 * many.size());
    for (int round = 0; round < 4; ++round) {
      require_ok(dropped.set_rows(1, many, view(zeros.data(), std::ssize(many), 4)));
    }
  }
  require_ok(publish_from(*store, folder / "first", {.since = folder / "model"}));
  CHECK(ids_in(folder / "first", "bounded").first.at(0) == 3);
  for (std::uint64_t round = 0; round < 4; ++round) {
    put_rows(*store, 1, many, round);
  }
  put_rows(*store, 1, {9}, 0);
  require_ok(publish_from(*store, folder / "second", {.since = folder / "first"}));
  CHECK(ids_in(folder / "second", "bounded").first == from_to(9, 70'000));
}

TEST_CASE("a copy of a store that has gone its own way is another store") {
  const std::string kind = GENERATE(from_range(with_rocksdb({"file"})));
  const scratch folder;
  const auto step = [&](const char* name, const char* output, const char* since) {
    const store_pointer store = open_store(kind, folder / name, published_schema()).value();
    put_rows(*store, 1, {1}, 0);
    return publish_from(*store, folder / output, {.since = since != nullptr ? folder / since : ""});
  };
  require_ok(step("one", "model", nullptr));
  std::filesystem::copy(folder / "one", folder / "other");
  require_ok(step("one", "of one", "model"));
  require_ok(step("other", "of other", "model"));
  check_invalid(step("other", "next", "of one"), {"changes that these have not had"});
  require_ok(step("other", "next", "of other"));
}

TEST_CASE("a store of format version 1 has deltas from its first publication on") {
  const std::string kind = GENERATE(from_range(with_rocksdb({"file"})));
  const scratch folder;
  std::filesystem::copy(
      ROWPOOL_TESTS_DIR +
          std::string(kind == "file" ? "/storage/store-v1" : "/storage/store-v1-rocksdb"),
      folder / "store");
  const auto open = [&](bool read_only) -> store_pointer {
    return kind == "file" ? storage::reopen_file_store(folder / "store", {read_only}).value()
                          : open_store(kind, folder / "store", two_tables(), read_only).value();
  };
  require_ok(publish_from(*open(true), folder / "model"));
  require_ok(publish_from(*open(true), folder / "nothing", {.since = folder / "model"}));
  require_ok(open(false)->commit());
  store_pointer store = open(false);
  const std::string name = store->schema().tables[0].name;
  const longs ids{store->ids(0).value().at(0)};
  require_ok(store->erase(0, ids));
  require_ok(publish_from(*store, folder / "delta", {.since = folder / "nothing"}));
  const auto [written, erased] = ids_in(folder / "delta", name);
  CHECK((store->schema().tables[0].rows ? written : erased) == ids);
  const live_plan live = live_model(folder / "model");
  require_ok(io::apply_delta(cpu::executor(), live, folder / "nothing"));
  require_ok(io::apply_delta(cpu::executor(), live, folder / "delta"));
}

}  // namespace
}  // namespace rowpool::test
