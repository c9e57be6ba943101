#include <map>
#include <numeric>

#include <rowpool/cache.hpp>

#include "tests/train/rig.hpp"

namespace rowpool::test {
namespace {

/// A cache, and the arrays of one batch.
class cache_rig {
 public:
  cache_rig(rig& on, std::int64_t rows, cache::policy policy, std::size_t most = 256)
      : on_(on),
        directory(cache::place_directory(bytes(cache::directory_bytes(rows, policy).value(), 0),
                                         rows, policy)
                      .value()),
        workspace(
            bytes(cache::workspace_bytes(on.exec, static_cast<std::int64_t>(most)).value(), 0xEE)),
        distinct{on.put(longs(most)), on.put_one<std::int64_t>(0), on.put(ints(most)),
                 on.put(ints(most)), on.put(ints(most))},
        placed{on.put(ints(most)), on.put(longs(most)), on.put(ints(most)), on.put(longs(most)),
               on.put_one<std::int64_t>(0)} {}

  void settle(const status& queued) const { require_ok(on_.settle(queued)); }

  /// Returns the keys that missed.
  longs populate(const longs& keys, bool lock = false) {
    settle(cache::unique(on_.exec, on_.put(keys), distinct, workspace));
    settle(cache::populate(on_.exec, directory, distinct, placed, {++time_, lock, workspace}));
    return misses(placed.missed_keys);
  }

  template <class T>
  [[nodiscard]] std::vector<T> misses(std::span<T> all) const {
    return copy_of(all.first(static_cast<std::size_t>(*placed.miss_count)));
  }

  std::span<std::int32_t> slots_of(const longs& keys) {
    const auto slots = on_.put(ints(keys.size()));
    settle(cache::lookup(on_.exec, directory, on_.put(keys), slots));
    return slots;
  }

  std::int64_t cached(const longs& keys) {
    return std::ranges::count_if(slots_of(keys), [](std::int32_t slot) { return slot >= 0; });
  }

 private:
  std::span<std::byte> bytes(std::int64_t count, int value) {
    return on_.put(std::vector(static_cast<std::size_t>(count), static_cast<std::byte>(value)));
  }

  rig& on_;
  std::int64_t time_ = 0;

 public:
  cache::directory directory;
  std::span<std::byte> workspace;
  cache::distinct_keys distinct;
  cache::placement placed;
};

TEST_CASE("linearize gives each cached index its key") {
  ON_EACH_RIG(on);
  const auto ranges = on.put(std::vector<cache::key_range>{{0, 10}, {cache::none, 10}, {10, 5}});
  const auto indices = on.put(ints{7, 3, -1, 2, 4, 5, 0, 1});
  const auto keys = on.put(longs(8));
  require_ok(
      on.settle(cache::linearize(on.exec, ranges, {indices, on.put(longs{1, 3, 4, 7})}, keys)));
  CHECK(copy_of(keys) == longs{-1, 3, -1, -1, 14, -1, 10, -1});

  require_ok(on.settle(cache::linearize(on.exec, ranges, {indices, on.put(longs{0, 1, 2, 8})}, keys,
                                        on.put(ints{0, 2, 2, 3}))));
  CHECK(copy_of(keys) == longs{7, 3, -1, 12, 14, -1, 10, 11});

  require_ok(on.settle(
      cache::linearize(on.exec, ranges, on.put(ints{0, 2, 0, 1, 3, -1, 2, 0}), indices, keys)));
  CHECK(copy_of(keys) == longs{7, 13, -1, -1, -1, -1, 10, 1});

  check_invalid(cache::linearize(on.exec, ranges, {indices, on.put(longs{0, 1, 8})}, keys),
                {"2 bags", "3 features"});
  check_invalid(cache::linearize(on.exec, ranges, {indices, {}}, keys.first(7)),
                {"keys has 7", "8"});
}

TEST_CASE("unique lists keys with their counts, inverse and order") {
  ON_EACH_RIG(on);
  cache_rig c(on, 32, cache::policy::lru, 6000);
  c.settle(cache::unique(on.exec, on.put(longs{20, 0, 10, 10, 0, -1}), c.distinct, c.workspace));
  REQUIRE(*c.distinct.count == 3);
  CHECK(copy_of(c.distinct.keys.first(3)) == longs{0, 10, 20});
  CHECK(copy_of(c.distinct.counts.first(3)) == ints{2, 2, 1});
  CHECK(copy_of(c.distinct.inverse.first(6)) == ints{2, 0, 1, 1, 0, -1});
  CHECK(copy_of(c.distinct.order.first(6)) == ints{1, 4, 2, 3, 0, 5});

  for (const std::int64_t largest : {10, 15, 16}) {
    c.settle(cache::unique(on.exec, on.put(longs{32, 10, -1, 17, 0, 10}), c.distinct, c.workspace,
                           largest));
    REQUIRE(*c.distinct.count == 2);
    CHECK(copy_of(c.distinct.counts.first(2)) == ints{1, 2});
    CHECK(copy_of(c.distinct.inverse.first(6)) == ints{-1, 1, -1, -1, 0, 1});
  }
  check_invalid(cache::unique(on.exec, {}, c.distinct, c.workspace, -1), {"largest is -1"});

  c.settle(cache::unique(on.exec, {}, c.distinct, c.workspace));
  CHECK(*c.distinct.count == 0);

  dice random(1);
  longs keys{detail::int64_max, detail::int64_max};
  while (keys.size() < 6000) {
    keys.push_back(random.between(-2, 40) * (std::int64_t{1} << random.between(0, 57)));
  }
  std::map<std::int64_t, std::int32_t> expected;
  for (const std::int64_t key : keys) {
    ++expected[key];
  }
  expected.erase(expected.begin(), expected.lower_bound(0));
  c.settle(cache::unique(on.exec, on.put(keys), c.distinct, c.workspace));
  REQUIRE(*c.distinct.count == std::ssize(expected));
  std::size_t next = 0;
  for (const auto& [key, count] : expected) {
    REQUIRE(c.distinct.keys[next] == key);
    REQUIRE(c.distinct.counts[next++] == count);
  }
  check_invalid(cache::unique(on.exec, on.put(keys), c.distinct, c.workspace.first(100)),
                {"workspace has 100"});
}

TEST_CASE("unique's order is a stable sort, for any number of keys and of their bits") {
  ON_EACH_RIG(on);
  dice random(2);
  for (const auto& [size, bits] : {std::pair<std::size_t, int>{1, 1},
                                   {1023, 7},
                                   {1024, 8},
                                   {1025, 15},
                                   {3000, 32},
                                   {3000, 62},
                                   {262'144, 3},
                                   {262'145, 11}}) {
    CAPTURE(size, bits);
    const std::int64_t largest = (std::int64_t{1} << bits) - 1;
    longs keys(size);
    std::ranges::generate(keys,
                          [&] { return random.one_in(3) ? largest : random.between(0, largest); });
    ints expected(size);
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::sort(expected, {}, [&](std::int32_t i) { return std::pair(keys.data()[i], i); });
    const cache_rig c(on, 32, cache::policy::lru, size);
    c.settle(cache::unique(on.exec, on.put(keys), c.distinct, c.workspace, largest));
    CHECK((copy_of(c.distinct.order) == expected));
  }
}

TEST_CASE("LRU replaces the oldest rows, and only dirty ones are victims") {
  ON_EACH_RIG(on);
  cache_rig c(on, 32, cache::policy::lru);
  CHECK(c.populate(from_to(0, 32)) == from_to(0, 32));
  CHECK(c.populate(from_to(2, 32)).empty());
  c.settle(cache::mark_dirty(on.exec, c.directory, c.slots_of({1, 5})));
  const ints oldest = copy_of(c.slots_of({0, 1}));

  CHECK(c.populate({100, 101, 101}) == longs{100, 101});
  CHECK(c.misses(c.placed.missed_slots) == oldest);
  CHECK(c.misses(c.placed.victims) == longs{-1, 1});
  CHECK(c.cached({0, 1}) == 0);

  const cache::statistics& counted = *c.directory.statistics;
  CHECK(longs{counted.batches, counted.requested, counted.distinct, counted.misses,
              counted.conflicts, counted.dirty_victims} == longs{3, 65, 64, 34, 0, 1});
}

TEST_CASE("misses that get no way go to the scratch pad") {
  ON_EACH_RIG(on);
  cache_rig c(on, 32, cache::policy::lru);
  c.populate(from_to(0, 30), true);
  const auto held = c.slots_of(from_to(0, 30));
  c.settle(cache::lock(on.exec, c.directory, held.first(1)));
  c.populate(from_to(100, 105));
  CHECK(c.misses(c.placed.missed_slots) == ints{30, 31, 32, 33, 34});
  CHECK(c.directory.statistics->conflicts == 3);

  c.settle(cache::unlock(on.exec, c.directory, held));
  c.populate(from_to(200, 240));
  CHECK(c.cached(from_to(200, 240)) == 31);
  CHECK(c.cached({0}) == 1);

  c.settle(cache::forget(on.exec, c.directory, held.first(1)));
  CHECK(c.populate({0}) == longs{0});
  CHECK(c.misses(c.placed.missed_slots) != ints{held[0]});
}

TEST_CASE("the frequency policy withstands a scan, and forgets rows that have gone cold") {
  ON_EACH_RIG(on);
  cache_rig c(on, 32, cache::policy::frequency);
  for (int batch = 0; batch < 20; ++batch) {
    c.populate(from_to(0, 32));
  }
  c.populate(from_to(1000, 1200));
  CHECK(c.cached(from_to(0, 32)) == 32);

  // Counts that never aged would need more than 255 batches to overtake these.
  c.populate(longs(255, 0));
  for (int batch = 0; batch < 100; ++batch) {
    longs keys = from_to(50, 82);
    const longs once = from_to(2000 + 100 * batch, 2100 + 100 * batch);
    keys.insert(keys.end(), once.begin(), once.end());
    c.populate(keys);
  }
  CHECK(c.cached(from_to(50, 82)) == 32);
}

TEST_CASE("flush lists each dirty row once") {
  ON_EACH_RIG(on);
  cache_rig c(on, 256, cache::policy::lru);
  c.populate(from_to(0, 60));
  c.settle(cache::mark_dirty(on.exec, c.directory, c.slots_of(from_to(10, 35))));
  const auto keys = on.put(longs(10));
  const auto slots = on.put(ints(10));
  auto* count = on.put_one<std::int64_t>(0);
  longs listed;
  for (const std::int64_t expected : {10, 10, 5, 0}) {
    c.settle(cache::flush(on.exec, c.directory, keys, slots, count, c.workspace));
    REQUIRE(*count == expected);
    const longs these(keys.begin(), keys.begin() + expected);
    CHECK(copy_of(c.slots_of(these)) == ints(slots.begin(), slots.begin() + expected));
    listed.insert(listed.end(), these.begin(), these.end());
  }
  std::ranges::sort(listed);
  CHECK(listed == from_to(10, 35));
}

TEST_CASE("masked copies take rows of any width") {
  ON_EACH_RIG(on);
  for (const std::int64_t width : {1, 3, 4, 16, 20}) {
    std::vector<std::uint8_t> values(static_cast<std::size_t>(4 * width));
    std::iota(values.begin(), values.end(), 1);
    const auto from = view(on.put(values).data(), 4, width);
    const auto cached =
        view(on.put(std::vector<std::uint8_t>(3 * values.size() / 4)).data(), 3, width);
    const auto slots = on.put(ints{2, -1, 0, 1});
    require_ok(
        on.settle(cache::masked_put(on.exec, cached, slots, from, on.put_one<std::int64_t>(3))));
    CHECK(cached(2, 0) == from(0, 0));
    CHECK(cached(0, width - 1) == from(2, width - 1));
    CHECK(cached(1, 0) == 0);

    require_ok(on.settle(cache::masked_select(on.exec, from, cached, on.put(longs{0, -1, 1, 2}))));
    CHECK(from(0, width - 1) == 3 * width);
    CHECK(from(1, 0) == width + 1);
    CHECK(from(2, 0) == 0);

    check_invalid(cache::masked_put(on.exec, cached, slots, from.slice(0, 0, 2)),
                  {"from has 2 rows"});
  }
}

TEST_CASE("a slot beyond the rows is a fault on every back end, and nothing is copied") {
  ON_EACH_RIG(on);
  fault_record* record = GENERATE(false, true) ? on.record() : nullptr;
  const auto cached = on.matrix(2, 1, {1, 2});
  const auto listed = on.matrix(3, 1, {7, 8, 9});
  const auto slots = on.put(ints{0, 2, 5});
  const auto addresses = on.put(std::vector<float*>(3));
  const auto refuses = [&](const status& queued, std::string_view words) {
    check_error(on.settle(queued), errc::index_out_of_range, {words});
    CHECK((record == nullptr || record->kind == fault_kind::bad_entry));
  };
  refuses(cache::masked_put(on.exec, cached, slots, listed, nullptr, record),
          "slots[1] is 2; expected less than 2");
  refuses(cache::masked_select(on.exec, listed, cached, slots, nullptr, record), "slots[1] is 2");
  refuses(cache::row_addresses(on.exec, cached, listed, slots, addresses, {}, record),
          "slots[2] is 5; expected less than 5");
  refuses(cache::row_addresses(on.exec, cached, listed, slots.first(1), addresses,
                               on.put(ints{0, 1}), record),
          "inverse[1] is 1");
  CHECK(copy_of(cached) == floats{1, 2});
  CHECK(copy_of(listed) == floats{7, 8, 9});
  CHECK(copy_of(addresses) == std::vector<float*>(3));

  // Entries past the count are not in use, and a call that succeeds clears the record.
  require_ok(on.settle(
      cache::masked_put(on.exec, cached, slots, listed, on.put_one<std::int64_t>(1), record)));
  CHECK(copy_of(cached) == floats{7, 2});
  CHECK(on.record()->kind == fault_kind::none);
}

TEST_CASE("an output that overlaps another array is refused") {
  ON_EACH_RIG(on);
  const cache_rig c(on, 32, cache::policy::lru);
  const auto values = on.put(longs{5, 6, 7});
  check_invalid(cache::compact(on.exec, values, on.put(ints{0, -1, 0}), values, c.distinct.count,
                               c.workspace),
                {"kept overlaps values"});
}

#if !defined(ROWPOOL_TEST_CUDA)
TEST_CASE("threads change nothing that the cache's calls write") {
  constexpr std::int64_t keys_a_batch = 20'000;
  const auto policy = GENERATE(cache::policy::lru, cache::policy::frequency);
  const auto trace = [&](const cpu::executor& exec) {
    rig on(exec);
    cache_rig c(on, 8192, policy, keys_a_batch);
    dice random(3);
    std::vector<longs> written;
    const auto keep = [&](const auto& values) {
      written.emplace_back(values.begin(), values.end());
    };
    for (int batch = 0; batch < 3; ++batch) {
      longs keys(keys_a_batch);
      std::ranges::generate(keys, [&] { return random.between(-1, 30'000); });
      keep(c.populate(keys));
      keep(c.distinct.inverse);
      keep(c.placed.slots);
      keep(c.misses(c.placed.victims));
      keep(c.slots_of(keys));
      c.settle(cache::mark_dirty(exec, c.directory, c.placed.slots, c.distinct.count));
    }
    const cache::statistics& counted = *c.directory.statistics;
    CHECK(counted.dirty_victims > 0);
    keep(longs{counted.requested, counted.distinct, counted.misses, counted.conflicts,
               counted.dirty_victims});
    return written;
  };
  cpu::thread_pool pool(3);
  CHECK((trace(cpu::executor(pool)) == trace(cpu::executor())));
}
#endif

TEST_CASE("row addresses run on from the cache into the pad") {
  ON_EACH_RIG(on);
  const auto rows = on.matrix(3, 2);
  const auto pad = on.matrix(2, 2);
  const auto addresses = on.put(std::vector<float*>(4));
  require_ok(on.settle(cache::row_addresses(on.exec, rows, pad, on.put(ints{2, 4, -1}), addresses,
                                            on.put(ints{1, 0, -1, 2}))));
  CHECK(copy_of(addresses) == std::vector<float*>{&pad(1, 0), &rows(2, 0), nullptr, nullptr});
}

TEST_CASE("compact keeps the order") {
  ON_EACH_RIG(on);
  cache_rig c(on, 32, cache::policy::lru);
  const auto kept = on.put(longs(5));
  auto* count = on.put_one<std::int64_t>(9);
  c.settle(cache::compact(on.exec, on.put(longs{5, 6, 7, 8, 9}), on.put(ints{0, -1, 3, -1, 1}),
                          kept, count, c.workspace, on.put_one<std::int64_t>(4)));
  CHECK(*count == 2);
  CHECK(copy_of(kept.first(2)) == longs{5, 7});
  c.settle(cache::compact(on.exec, {}, {}, kept, count, c.workspace));
  CHECK(*count == 0);
}

TEST_CASE("the primitives make a write-back cache that loses nothing") {
  ON_EACH_RIG(on);
  const auto policy = GENERATE(cache::policy::lru, cache::policy::frequency);
  constexpr std::int64_t most = 256;
  cache_rig c(on, 96, policy, most);
  const auto backing = on.matrix(500, 1);
  const auto rows = on.matrix(96 + most, 1);
  const auto moving = on.matrix(most, 1);
  const auto move = [&](auto from, index_span sources, auto to, index_span targets) {
    c.settle(cache::masked_select(on.exec, moving, from, sources, c.placed.miss_count));
    c.settle(cache::masked_put(on.exec, to, targets, moving, c.placed.miss_count));
  };
  floats expected(500);
  dice random(2);
  for (int batch = 0; batch < 12; ++batch) {
    longs keys(static_cast<std::size_t>(random.between(0, most)));
    std::ranges::generate(keys, [&] { return random.between(0, random.between(0, 499)); });
    c.populate(keys);
    move(rows, c.placed.missed_slots, backing, c.placed.victims);
    move(backing, c.placed.missed_keys, rows, c.placed.missed_slots);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      rows(c.placed.slots.data()[c.distinct.inverse[i]], 0) += 1;
      expected.data()[keys[i]] += 1;
    }
    c.settle(cache::mark_dirty(on.exec, c.directory, c.placed.slots, c.distinct.count));
    for (std::size_t i = 0; i < static_cast<std::size_t>(*c.placed.miss_count); ++i) {
      if (c.placed.missed_slots[i] >= c.directory.slots()) {
        backing(c.placed.missed_keys[i], 0) = rows(c.placed.missed_slots[i], 0);
      }
    }
  }
  c.settle(cache::flush(on.exec, c.directory, c.placed.victims, c.placed.missed_slots,
                        c.placed.miss_count, c.workspace));
  move(rows, c.placed.missed_slots, backing, c.placed.victims);
  CHECK(copy_of(backing) == expected);
  CHECK(c.directory.statistics->conflicts > 0);
  CHECK(c.directory.statistics->dirty_victims > 0);
}

}  // namespace
}  // namespace rowpool::test
