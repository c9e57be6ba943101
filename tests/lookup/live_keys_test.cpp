// Inserts and erasures in the tables of a live plan.

#include <atomic>
#include <map>
#include <thread>

#include <rowpool/live.hpp>

#include "tests/support/by_id.hpp"

namespace rowpool::test {
namespace {

constexpr std::int64_t keyed_width = 4;

/// A table with keys, and what it should hold.
class keyed_rig {
 public:
  explicit keyed_rig(const row_layout& layout, std::int64_t keys,
                     unknown_id unknown = unknown_id::skip)
      : layout_(layout) {
    const longs ids = raw_ids(0, keys);
    const floats values = random.reals(keys * keyed_width);
    const key_index index = key_index::of(ids).value();
    const table first =
        quantize(
            table_view(view(values.data(), keys, keyed_width)).with_remap(index.remap(unknown)),
            layout)
            .value();
    live = make_live_plan(on.device.exec, {on.copy_of(first.view())}, {{.pooling = pooling::mean}})
               .value();
    note(ids, values);
  }

  status change(const longs& erased, const longs& ids, bool inserts = true) {
    const floats values = random.reals(std::ssize(ids) * keyed_width);
    ROWPOOL_TRY(
        live->update(on.device.exec, {{.ids = ids,
                                       .rows = view(values.data(), std::ssize(ids), keyed_width),
                                       .insert = inserts,
                                       .erased = erased}}));
    for (const std::int64_t id : erased) {
      expected.erase(id);
    }
    note(ids, values);
    return {};
  }

  [[nodiscard]] bool serves(const longs& ids) const {
    floats wanted;
    for (const std::int64_t id : ids) {
      std::ranges::copy(expected.contains(id) ? expected.at(id) : floats(keyed_width),
                        std::back_inserter(wanted));
    }
    return std::ranges::equal(served(live->plan(), ids), wanted,
                              [](float a, float b) { return std::abs(a - b) < 1e-6F; });
  }

  dice random{3};
  device_arrays on;
  std::optional<live_plan> live;
  std::map<std::int64_t, floats> expected;

 private:
  void note(const longs& ids, const floats& values) {
    const table rows = quantize(view(values.data(), std::ssize(ids), keyed_width), layout_).value();
    const floats stored = decoded(rows.view());
    for (std::size_t i = 0; i < ids.size(); ++i) {
      expected[ids[i]].assign(&stored[i * keyed_width], stored.data() + (i + 1) * keyed_width);
    }
  }

  row_layout layout_;
};

TEST_CASE("a live table grows and shrinks as a map does, within 24 bytes of index for each key") {
  const row_layout layout =
      GENERATE(row_layout{}, row_layout{row_format::int4, scale_placement::separate});
  const std::int64_t among = tested_device::is_host ? 3000 : 300;
  keyed_rig rig(layout, GENERATE(0, 40));
  for (int round = 0; round < (tested_device::is_host ? 120 : 24); ++round) {
    const bool grows = round % 24 < 14;
    const std::int64_t many = rig.random.between(0, rig.random.between(0, among / 3));
    longs erased(static_cast<std::size_t>(grows ? 3 : 4 * many));
    std::ranges::generate(erased, [&] { return raw_id(rig.random.between(0, among)); });
    require_ok(rig.change(erased, draw_raw_ids(rig.random, grows ? many : 3, among)));
    REQUIRE(rig.serves(raw_ids(0, among)));
    const table_view now = rig.live->tables()[0].view();
    CHECK(8 * now.remap.entries.size() <= 24 * std::ssize(rig.expected) + 64);
    CHECK(now.rows <= among);
  }
}

TEST_CASE("a change of keys that is refused in any table changes none") {
  keyed_rig rig({row_format::fp16}, 10, unknown_id::default_row);
  check_error(rig.change({raw_id(3)}, {raw_id(11)}, false), errc::index_out_of_range,
              {"ids[0]", "insert"});
  check_invalid(rig.change({raw_id(3), raw_id(0)}, {}), {"erased[1]", "unknown ids"});
  const longs fresh = raw_ids(10, 500);
  floats values(fresh.size() * keyed_width);
  values.back() = 1e9F;
  const table_view rows = view(values.data(), std::ssize(fresh), keyed_width);
  check_error(rig.live->update(rig.on.device.exec, {{.ids = fresh, .rows = rows, .insert = true}}),
              errc::not_representable, {"row 489"});
  check_invalid(
      rig.live->update(rig.on.device.exec,
                       {{.ids = fresh, .rows = rows, .skip_unmapped = true, .insert = true}}),
      {"both"});
  CHECK(rig.serves(raw_ids(0, 10)));
  CHECK(served(rig.live->plan(), {raw_id(11)}) == served(rig.live->plan(), {raw_id(0)}));
  require_ok(rig.change({raw_id(3)}, fresh));
  CHECK(rig.serves(fresh));
  CHECK(served(rig.live->plan(), {raw_id(3)}) == served(rig.live->plan(), {raw_id(0)}));

  const live_plan plain = make_live_plan(rig.on.device.exec, {rig.on.copy_of(tens())}).value();
  check_invalid(plain.update(rig.on.device.exec, {{.erased = fresh}}), {"no key_index"});
}

TEST_CASE("a table that is swapped in after inserts has only its own keys") {
  keyed_rig rig({}, 3);
  require_ok(rig.change({}, raw_ids(3, 50)));
  const key_index index = key_index::of(raw_ids(0, 5)).value();
  require_ok(
      rig.live->swap(rig.on.device.exec, {{0, rig.on.copy_of(tens().with_remap(index.remap()))}}));
  require_ok(rig.live->update(rig.on.device.exec, {{.erased = named(longs{raw_id(1)})}}));
  CHECK(served(rig.live->plan(), {raw_id(1), raw_id(2), raw_id(9)}) ==
        floats{0, 0, 0, 0, 20, 21, 22, 23, 0, 0, 0, 0});
}

/// Version v of both tables has the ids from 7 v up to 9 v + 20, whose rows are all v + 1.
TEST_CASE("lookups see all of an insert, an erasure and growth, or none") {
  constexpr std::int64_t versions = tested_device::is_host ? 150 : 6;
  device_arrays on;
  const key_index none = key_index::of(longs{}).value();
  const table_view empty = table_view(nullptr, 0, 1, {}).with_remap(none.remap());
  const live_plan live =
      make_live_plan(on.device.exec, {on.copy_of(empty), on.copy_of(empty)}).value();
  const auto write = [&](std::int64_t version) {
    const longs ids = raw_ids(7 * version, 9 * version + 20);
    const longs erased = raw_ids(std::max<std::int64_t>(7 * version - 7, 0), 7 * version);
    const floats values(ids.size(), static_cast<float>(version + 1));
    row_update each{.ids = ids,
                    .rows = view(values.data(), std::ssize(ids), 1),
                    .insert = true,
                    .erased = erased};
    const row_update first = each;
    each.table = 1;
    require_ok(live.update(on.device.exec, {first, each}));
  };
  write(0);
  std::atomic<bool> is_done = false;
  std::atomic<std::int64_t> passes = 0;
  std::int64_t wrong = 0;
  std::thread reader([&] {
    const longs ids = raw_ids(0, 9 * versions + 20);
    for (; !is_done; ++passes) {
      const floats out = served(live.plan(), ids);
      const auto version = static_cast<std::int64_t>(std::ranges::max(out)) - 1;
      for (std::int64_t i = 0; i < std::ssize(out); ++i) {
        const bool is_there = i / 2 >= 7 * version && i / 2 < 9 * version + 20;
        wrong += version < 0 || out.data()[i] != (is_there ? static_cast<float>(version + 1) : 0)
                     ? 1
                     : 0;
      }
    }
  });
  for (std::int64_t version = 1; version < versions; ++version) {
    for (const std::int64_t before = passes; version % 4 == 1 && passes == before;) {
      std::this_thread::yield();
    }
    write(version);
  }
  is_done = true;
  reader.join();
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace rowpool::test
