#include <sys/socket.h>

#include "tests/storage/child.hpp"
#include "tests/storage/records.hpp"

namespace rowpool::test {
namespace {

namespace fs = std::filesystem;

std::shared_ptr<storage::file_store> open(const std::string& folder) {
  return storage::open_file_store(folder, two_tables(), small_segments).value();
}

void flip(const std::string& path, std::int64_t offset, char bits = 0x10) {
  std::fstream stream(path, std::ios::in | std::ios::out | std::ios::binary);
  stream.seekg(offset);
  const auto old = static_cast<char>(stream.get());
  stream.seekp(offset);
  stream.put(static_cast<char>(old ^ bits));
}

void churn(storage::row_store& store, ledger& changes, int commits) {
  for (int round = 0; round < 3 * commits; ++round) {
    require_ok(changes.change(store));
    require_ok(round % 3 == 2 ? store.commit() : status{});
  }
}

/// What tests/storage/store-v1 and store-v2 hold.
contents fill_sample(storage::row_store& store) {
  require_ok(store.put({0, longs{1, 2, 4999}, records_of(store.schema(), 0, {1, 2, 4999}, 1)}));
  require_ok(store.commit());
  require_ok(store.erase(0, longs{2}));
  require_ok(store.put(
      {1, longs{detail::int64_max}, records_of(store.schema(), 1, {detail::int64_max}, 2)}));
  require_ok(store.commit({12, 0.5F}));
  return contents_of(store);
}

TEST_CASE("a store of each format version opens, and can be written to") {
  const scratch folder;
  fs::copy(std::string(ROWPOOL_TESTS_DIR "/storage/store-v") + GENERATE('1', '2'), folder / "old");
  const std::string manifest = read_file(folder / "old/MANIFEST");
  const auto store = open(folder / "old");
  require_holds(*store, fill_sample(*storage::make_memory_store(two_tables()).value()));
  // The first release's bytes of an unseen row.
  CHECK(detail::load<std::uint64_t>(get(*store, 0, {77}).data()) == 0x3A0AD15CBBD18AB5U);
  CHECK(detail::load<std::uint64_t>(get(*store, 1, {77}).data()) == 0xAF7C98099FFC1492U);
  CHECK(store->last_commit().number == 2);
  CHECK(store->last_commit().step.count == 12);
  CHECK(store->last_commit().step.learning_rate == 0.5F);
  require_ok(store->verify());
  CHECK(read_file(folder / "old/MANIFEST") == manifest);
  require_ok(store->erase(0, longs{1}));
  require_ok(store->commit());
  // It has summaries now, so opening does not see that the erased row is damaged.
  flip(folder / "old/00000000.rows", 50);
  CHECK(storage::reopen_file_store(folder / "old", {.read_only = true}).value()->ids(0).value() ==
        longs{4999});
}

TEST_CASE("any flipped byte of a commit is reported with its file") {
  const scratch folder;
  const contents committed = fill_sample(*open(folder / "store"));
  for (const std::string name : {"MANIFEST", "00000000.rows"}) {
    const std::string path = folder / "store/" + name;
    // Every byte of the entries, and some of the padding behind them.
    for (std::int64_t offset = 0; offset < static_cast<std::int64_t>(fs::file_size(path));
         offset += offset % 4096 < 420 ? 1 : 61) {
      CAPTURE(name, offset);
      const auto bit = static_cast<char>(1 << offset % 7);
      flip(path, offset, bit);
      const auto store = storage::reopen_file_store(folder / "store", {.direct_io = false});
      check_error(store ? (*store)->verify() : store.status(), errc::bad_file, {path, "damaged"});
      // Whatever can still be read is right.
      for (int t = 0; store && t < 2; ++t) {
        const auto& [ids, records] = committed.data()[t];
        octets found(records.size());
        CHECK((*store)->ids(t).value() == ids);
        CHECK((!(*store)->get({t, ids, found}) || found == records));
      }
      flip(path, offset, bit);
    }
  }
  require_holds(*open(folder / "store"), committed);
}

TEST_CASE("damage that comes after opening is never returned or copied") {
  const scratch folder;
  const auto store = open(folder / "store");
  const longs ids = from_to(0, 2000);
  require_ok(store->put({0, ids, records_of(store->schema(), 0, ids, 1)}));
  require_ok(store->commit());
  const std::string path = folder / "store/00000000.rows";
  flip(path, 50);
  octets record(100);
  check_error(store->get({0, longs{0}, record}), errc::bad_file, {path, "byte 0"});
  CHECK(get(*store, 0, {1}) == records_of(store->schema(), 0, {1}, 1));

  require_ok(store->erase(0, from_to(1, 2000)));
  check_error(store->commit(), errc::bad_file, {path});
}

TEST_CASE("a damaged dead record or summary bars nothing, and goes when it is reclaimed") {
  const scratch folder;
  const longs ids = from_to(0, 2000);
  auto store = open(folder / "store");
  require_ok(store->put({0, ids, records_of(store->schema(), 0, ids, 1)}));
  require_ok(store->put({0, longs{0}, records_of(store->schema(), 0, {0}, 2)}));
  require_ok(store->commit());
  const contents committed = contents_of(*store);
  store.reset();
  const std::string first = folder / "store/00000000.rows";
  const std::string second = folder / "store/00000001.rows";
  flip(first, GENERATE(1, 5, 9, 50));
  flip(second, static_cast<std::int64_t>(fs::file_size(second)) - 100);
  store = open(folder / "store");
  require_holds(*store, committed);
  check_error(store->verify(), errc::bad_file, {first, "byte 0"});

  longs most = ids;
  std::erase_if(most, [](std::int64_t id) { return id % 100 == 1; });
  require_ok(store->erase(0, most));
  require_ok(store->commit());
  require_ok(store->verify());
  CHECK(get(*store, 0, {1, 601}) == records_of(store->schema(), 0, {1, 601}, 1));
}

/// What the process has read so far, through any call but io_uring's.
std::int64_t bytes_read() {
  std::string name;
  std::int64_t count = 0;
  std::ifstream("/proc/self/io") >> name >> count;
  return count;
}

TEST_CASE("opening reads under a tenth of a store, however it was committed and closed") {
  const std::int64_t rows_a_commit = GENERATE(40, 4000);
  const bool reopens = GENERATE(false, true);
  const scratch folder;
  const storage::schema tables{{{"t", 4000, 128}}};
  std::shared_ptr<storage::file_store> store;
  for (std::int64_t first = 0; first < 4000; first += rows_a_commit) {
    if (reopens || !store) {
      store.reset();
      store = storage::open_file_store(folder / "store", tables).value();
    }
    const longs ids = from_to(first, first + rows_a_commit);
    require_ok(store->put({0, ids, records_of(tables, 0, ids, 1)}));
    require_ok(store->commit());
  }
  require_ok(store->put({0, from_to(0, 4000), records_of(tables, 0, from_to(0, 4000), 2)}));
  store.reset();
  const std::int64_t before = bytes_read();
  store = storage::reopen_file_store(folder / "store").value();
  const std::int64_t read = bytes_read() - before;
  CHECK((before == 0 || (read > 4000 * 8 && read < 4000 * 512 / 10)));
  CHECK((get(*store, 0, from_to(0, 4000)) == records_of(tables, 0, from_to(0, 4000), 1)));
}

TEST_CASE("a long segment that has lost its summaries gets new ones once") {
  const scratch folder;
  const storage::schema tables{{{"t", 80'000, 64}}};
  const longs ids = from_to(0, 80'000);
  const std::string path = folder / "store/00000000.rows";
  const auto reopen = [&] { return storage::open_file_store(folder / "store", tables).value(); };
  auto store = reopen();
  require_ok(store->put({0, ids, records_of(tables, 0, ids, 1)}));
  require_ok(store->commit());
  store.reset();
  flip(path, static_cast<std::int64_t>(fs::file_size(path)) - 100);
  require_ok(reopen()->commit());
  const auto size = static_cast<std::int64_t>(fs::file_size(path));
  const std::int64_t before = bytes_read();
  store = reopen();
  CHECK(bytes_read() - before < size / 10);
  require_ok(store->commit());
  CHECK(std::cmp_equal(fs::file_size(path), size));
  CHECK(get(*store, 0, ids) == records_of(tables, 0, ids, 1));
}

TEST_CASE("a store with parts missing is not taken for an earlier or an empty one") {
  const scratch folder;
  fill_sample(*open(folder / "store"));
  const auto refusal = [&] {
    return storage::open_file_store(folder / "store", two_tables()).status();
  };
  const std::string segment = folder / "store/00000000.rows";
  fs::resize_file(segment, 4096);
  check_error(refusal(), errc::bad_file, {segment, "ends before"});
  fs::rename(segment, folder / "store/00000007.rows");
  check_error(refusal(), errc::io_error, {segment});
  fs::remove(folder / "store/MANIFEST");
  check_error(refusal(), errc::bad_file, {"MANIFEST", "missing"});
  CHECK(fs::exists(folder / "store/00000007.rows"));

  check_error(storage::reopen_file_store(folder / "absent").status(), errc::io_error, {"absent"});
  check_error(
      storage::open_file_store(folder / "absent", two_tables(), {.read_only = true}).status(),
      errc::io_error, {"absent"});
  CHECK(!fs::exists(folder / "absent"));
  check_invalid(storage::open_file_store("", two_tables()).status(), {"folder"});
  check_invalid(
      storage::open_file_store(folder / "absent", two_tables(), {.segment_bytes = 9}).status(),
      {"segment_bytes is 9"});
}

TEST_CASE("a store keeps an NVFP4 table's scale, and refuses another") {
  const scratch folder;
  const row_layout layout{.format = row_format::nvfp4, .table_scale = 0x1p-12F};
  storage::schema tables{{{.name = "items", .width = 64, .layout = layout}}};
  require_ok(storage::open_file_store(folder / "store", tables).status());
  CHECK(
      storage::reopen_file_store(folder / "store").value()->schema().tables[0].layout.table_scale ==
      layout.table_scale);
  tables.tables[0].layout.table_scale = 1;
  check_invalid(storage::open_file_store(folder / "store", tables).status(), {"nvfp4 times"});
}

TEST_CASE("a newer format version is refused by name") {
  const scratch folder;
  open(folder / "deep/er/store/");
  flip(folder / "deep/er/store/MANIFEST", 8, 1);
  check_error(storage::reopen_file_store(folder / "deep/er/store").status(), errc::bad_file,
              {"format version is 3", "reads versions 1 to 2"});
}

TEST_CASE("disk use stays under twice the live records and two segments") {
  const std::int64_t rewritten = GENERATE(100, 1500, 5000);
  const bool skewed = GENERATE(false, true);
  const scratch folder;
  auto store = open(folder / "store");
  require_ok(
      store->put({0, from_to(0, 5000), records_of(store->schema(), 0, from_to(0, 5000), 0)}));
  require_ok(store->commit());
  dice random(3);
  for (std::int64_t round = 1; round * rewritten < 30'000; ++round) {
    longs ids(static_cast<std::size_t>(rewritten));
    std::ranges::generate(
        ids, [&] { return random.between(0, skewed ? random.between(0, 4999) / 8 : 4999); });
    // Ids that come and go leave erasures, which must not pile up either.
    const longs passing = from_to(100 * round, 100 * round + 100);
    require_ok(store->put({0, ids, records_of(store->schema(), 0, ids, 1)}));
    require_ok(store->put({1, passing, records_of(store->schema(), 1, passing, 1)}));
    require_ok(store->erase(1, passing));
    const std::int64_t before_commit = bytes_in(folder / "store");
    const std::int64_t journal_before = store->statistics().journal_bytes;
    require_ok(store->commit());
    REQUIRE(store->statistics().live_bytes == 5000 * 120);
    const std::int64_t journal = std::max(journal_before, store->statistics().journal_bytes);
    REQUIRE(std::max(before_commit, bytes_in(folder / "store")) <
            2 * (5000 * 120 + journal) + 2 * small_segments.segment_bytes);
  }
  const contents last = contents_of(*store);
  store.reset();
  require_holds(*open(folder / "store"), last);
}

TEST_CASE("the index takes at most 24 bytes a row as it grows and shrinks") {
  const scratch folder;
  const auto store = storage::open_file_store(folder / "store", {{{"t", std::nullopt, 1}}}).value();
  const auto check_size = [&] {
    const storage::file_store_statistics now = store->statistics();
    CHECK(now.index_bytes <= 24 * now.rows + 40'000);
  };
  constexpr std::int64_t some = 20'000;
  for (std::int64_t first = 0; first < 20 * some; first += some) {
    require_ok(store->put({0, from_to(first, first + some), octets(4 * some)}));
    check_size();
  }
  for (std::int64_t first = 0; first < 19 * some; first += some) {
    require_ok(store->erase(0, from_to(first, first + some)));
    check_size();
  }
  CHECK(store->ids(0).value() == from_to(19 * some, 20 * some));
}

TEST_CASE("reclamation spares a snapshot that another process holds, and no longer") {
  const scratch folder;
  std::array<int, 2> ends{};
  REQUIRE(::socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()) == 0);
  const auto send = [](int end, const std::string& text) {
    return ::write(end, text.data(), text.size()) > 0;
  };
  const auto receive = [](int end) {
    std::string text(1 << 16, '\0');
    text.resize(
        static_cast<std::size_t>(std::max<ssize_t>(::read(end, text.data(), text.size()), 0)));
    return text;
  };
  ledger changes(4);
  const pid_t child = start_child([&] {
    ::close(ends[0]);
    const auto expected = storage::make_memory_store(two_tables()).value();
    churn(*expected, changes, 5);
    const auto rows = storage::open_descriptor(receive(ends[1])).value();
    return send(ends[1], "opened") && receive(ends[1]) == "read" &&
           contents_of(*rows) == contents_of(*expected);
  });
  ::close(ends[1]);

  auto store = open(folder / "store");
  churn(*store, changes, 5);
  const contents then = changes.expected();
  check_error(store->descriptor().status(), errc::unsupported, {"snapshot"});
  auto snapshot = store->snapshot().value();
  const std::string descriptor = snapshot->descriptor().value();
  churn(*store, changes, 20);
  REQUIRE(send(ends[0], descriptor));
  REQUIRE(receive(ends[0]) == "opened");
  snapshot.reset();
  store.reset();
  store = open(folder / "store");
  churn(*store, changes, 20);
  require_holds(*storage::open_descriptor(detail::concat(" ", descriptor, "\r\n")).value(), then);
  REQUIRE(send(ends[0], "read"));
  CHECK(wait_for_child(child) == 0);
  ::close(ends[0]);

  require_ok(store->commit());
  check_error(storage::open_descriptor(descriptor).status(), errc::io_error, {"reclaimed"});
  CHECK(bytes_in(folder / "store") < store->statistics().disk_bytes + 4096);
  check_invalid(storage::open_descriptor("rowpool").status(), {"no snapshot's descriptor"});
  check_error(storage::open_descriptor(std::string(descriptor).erase(60, 2)).status(),
              errc::bad_file, {"descriptor"});
}

}  // namespace
}  // namespace rowpool::test
