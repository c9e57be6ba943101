#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include <rowpool/live.hpp>
#include <rowpool/lookup/detail/live/patch_layout.hpp>

#include "tests/support/device.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

/// One thread's view of a plan with one feature: a bag for each of some ids.
class reader {
 public:
  reader(const plan& run, const longs& ids)
      : run_(run),
        input_{on_.copy_of(ids), on_.copy_of(from_to(0, std::ssize(ids) + 1))},
        out_(on_.allocate<float>(std::ssize(ids) * run.width())),
        options_(
            on_.options_for(bounds_policy::fatal, 0,
                            workspace_bytes(on_.device.exec, run, {std::ssize(ids)}).value())) {}

  [[nodiscard]] floats rows(bool sequence = false) const {
    look_up(sequence);
    return on_.read(out_);
  }

  /// Up to 32 of the output's equal `parts`, from the first to the last. Reading all of a large
  /// output would leave the device idle for most of the time.
  [[nodiscard]] floats sampled_rows(bool sequence, std::size_t parts) const {
    look_up(sequence);
    const std::size_t size = out_.size() / parts;
    const std::size_t samples = std::min<std::size_t>(parts, 32);
    floats found = on_.read(out_.first(size));
    for (std::size_t i = 1; i < samples; ++i) {
      const floats part = on_.read(out_.subspan(i * (parts - 1) / (samples - 1) * size, size));
      found.insert(found.end(), part.begin(), part.end());
    }
    return found;
  }

 private:
  void look_up(bool sequence) const {
    const auto out = view(out_.data(), input_.indices.size(), run_.width());
    (sequence ? sequence_lookup(on_.device.exec, run_, input_, out, options_)
              : pooled_lookup(on_.device.exec, run_, input_, out, options_))
        .throw_if_error();
    on_.fault_in(options_.first_fault).throw_if_error();
  }

  device_arrays on_;
  plan run_;
  bags input_;
  std::span<float> out_;
  lookup_options options_;
};

floats rows_of(const table_view& rows) {
  floats values(static_cast<std::size_t>(rows.rows * rows.width));
  require_ok(dequantize(default_executor{}, rows.with_remap({}),
                        view(values.data(), rows.rows, rows.width)));
  return values;
}

TEST_CASE("an update leaves the bytes that quantizing would, in every layout") {
  for (const row_layout& layout : all_layouts()) {
    device_arrays on;
    const auto& exec = on.device.exec;
    dice random(3);
    const std::int64_t width = width_for(layout, 19);
    floats values = random.reals(6 * width);
    const table first = encoded(values, width, layout);
    const mutable_table_view rows = on.copy_of(first.view());
    const live_plan live = make_live_plan(exec, {rows}).value();

    const floats fresh = random.reals(4 * width);
    const table ready = encoded(fresh, width, layout);
    const table_view given =
        is_writable(layout.format) ? view(fresh.data(), 4, width) : ready.view();
    require_ok(live.update(exec, {{0, longs{5, pruned, 0, 5}, given}}));
    require_ok(live.update(exec, {{0, ints{2}, ready.view().slice(0, 1)}}));
    for (const auto& [from, to] : {std::pair(2, 0), {3, 5}, {0, 2}}) {
      std::copy_n(fresh.data() + from * width, width, values.data() + to * width);
    }
    const table expected = encoded(values, width, layout);
    const table found = on.device.bring(rows);
    CHECK(contents_of(found.view()) == contents_of(expected.view()));
  }
}

TEST_CASE("an update goes through the remapping, and one that is refused changes no table") {
  device_arrays on;
  const auto& exec = on.device.exec;
  const ints remap{4, pruned, 0, 7};
  const table codes = quantize(tens(), row_format::int2).value();
  const mutable_table_view pruned_rows = on.copy_of(tens().with_remap(remap_by_array(remap)));
  const live_plan live =
      make_live_plan(exec, {pruned_rows, on.copy_of(codes.view()), table_view(on.copy_of(tens()))})
          .value();
  const floats fresh{1, 1, 1, 1, 2, 2, 2, nan};
  const table_view one = view(fresh.data(), 1, 4);
  const table_view two = view(fresh.data(), 2, 4);
  const ints zero{0};
  const row_update good{0, zero, one};
  check_error(live.update(exec, {good, {1, ints{0, 1}, two}}), errc::not_representable,
              {"table 1", "row 1"});
  check_error(live.update(exec, {good, {1, ints{5}, one}}), errc::index_out_of_range,
              {"table 1", "ids[0] is 5"});
  check_error(live.update(exec, {{0, ints{0, 3}, two}}), errc::index_out_of_range,
              {"remapping", "is 7"});
  check_invalid(live.update(exec, {good, {2, zero, one}}), {"table 2", "read-only"});
  check_invalid(live.update(exec, {good, {1, zero, two}}), {"2 x 4; expected 1 x 4"});
  check_invalid(live.update(exec, {good, good}), {"twice"});
  check_invalid(live.update(exec, {good, {3}}), {"no table 3"});
  check_invalid(live.swap(exec, {{0, live.tables()[2]}, {1, pruned_rows}}),
                {"table 1", "fp32", "int2"});
  CHECK(live.tables()[0].view().data == pruned_rows.data);
  for (const live_table& each : live.tables()) {
    const table now = on.device.bring(each.view());
    CHECK(rows_of(now.view()) == rows_of(tens()));
  }

  require_ok(live.update(exec, {{0, ints{0, 1}, two, true}, {1, {}, one.slice(0, 0)}}));
  floats expected = rows_of(tens());
  std::fill_n(expected.begin() + 16, 4, 1);
  const table now = on.device.bring(pruned_rows);
  CHECK(rows_of(now.view()) == expected);
}

TEST_CASE("an id that a hash remapping lacks is refused, unless the caller skips such ids") {
  device_arrays on;
  const auto& exec = on.device.exec;
  const ints kept{4, pruned, 0};
  ints slots(8);
  require_ok(fill_remap_hash(slots, kept));
  const row_remap remap = GENERATE(false, true) ? remap_by_hash(slots, 3) : remap_by_array(kept);
  const live_plan live = make_live_plan(exec, {on.copy_of(tens().with_remap(remap))}).value();
  const reader all(live.plan(), {0, 1, 2});
  const ints ids{0, 1};
  const table_view fresh = tens().slice(1, 2);
  const bool is_hash = remap.kind == remap_kind::hash;
  if (is_hash) {
    check_error(live.update(exec, {{0, ids, fresh}}), errc::index_out_of_range,
                {"table 0", "ids[1] is 1", "skip_unmapped"});
  }
  check_invalid(live.update(exec, {{0, ints{0, 2}, fresh.with_remap(remap)}}),
                {"rows has a remapping"});
  CHECK(all.rows() == floats{40, 41, 42, 43, 0, 0, 0, 0, 0, 1, 2, 3});
  require_ok(
      live.update(exec, {{.table = 0, .ids = ids, .rows = fresh, .skip_unmapped = is_hash}}));
  CHECK(all.rows() == floats{10, 11, 12, 13, 0, 0, 0, 0, 0, 1, 2, 3});
}

TEST_CASE("a table with keys takes updates by key, and is swapped for one with more") {
  device_arrays on;
  const auto& exec = on.device.exec;
  const auto keyed = [&](const longs& keys) {
    const key_index index = key_index::of(keys).value();
    row_remap remap = index.remap();
    remap.entries = on.copy_of(values_of(remap.entries));
    return on.copy_of(tens()).with_remap(remap);
  };
  const live_plan live = make_live_plan(exec, {keyed({INT64_MIN, -1})}).value();
  const reader all(live.plan(), {-1, 8});
  const longs ids{-1, 8};
  check_error(live.update(exec, {{0, ids, tens().slice(3, 2)}}), errc::index_out_of_range,
              {"ids[1] is 8", "skip_unmapped"});
  require_ok(live.update(exec, {{0, ids, tens().slice(3, 2), true}}));
  CHECK(all.rows() == floats{30, 31, 32, 33, 0, 0, 0, 0});
  require_ok(live.swap(exec, {{0, keyed({8, 9, -1})}}));
  CHECK(all.rows() == floats{20, 21, 22, 23, 0, 1, 2, 3});

  const live_plan hashing =
      make_live_plan(exec, {on.copy_of(tens())}, {{.transform = id_transform::hash}}).value();
  check_invalid(hashing.swap(exec, {{0, keyed({1})}}), {"table 0", "feature 0", "'hash'"});
}

TEST_CASE("an update beyond a format's range is refused, unless it saturates") {
  device_arrays on;
  const auto& exec = on.device.exec;
  const table halves = quantize(tens(), row_format::fp16).value();
  const live_plan live = make_live_plan(exec, {on.copy_of(halves.view())}).value();
  const reader first(live.plan(), {0});
  const floats large{1e5F, -1e5F, 1, 2};
  const ints id{0};
  row_update change{0, id, view(large.data(), 1, 4)};
  check_error(live.update(exec, {change}), errc::not_representable, {"row 0"});
  CHECK(first.rows() == floats{0, 1, 2, 3});
  change.saturate = true;
  require_ok(live.update(exec, {change}));
  CHECK(first.rows() == floats{65504, -65504, 1, 2});
}

TEST_CASE("a table takes no updates while another shares some of its rows") {
  device_arrays on;
  const auto& exec = on.device.exec;
  const mutable_table_view all = on.copy_of(tens());
  const live_plan live =
      make_live_plan(exec, {all.slice(0, 3), all.slice(2, 2), all.slice(4, 1)}).value();
  const auto update = [&](int table) {
    return live.update(exec, {{table, ints{0}, tens().slice(0, 1)}});
  };
  check_invalid(update(0), {"table 1 has the same rows"});
  check_invalid(update(1), {"table 0 has the same rows"});
  require_ok(update(2));
  require_ok(live.swap(exec, {{1, all.slice(3, 2)}}));
  require_ok(update(0));
  check_invalid(update(2), {"table 1 has the same rows"});
}

/// The state that an update is in just before it writes the table.
TEST_CASE("stand-ins are read in place of their rows, in every layout") {
  for (const row_layout& layout : all_layouts()) {
    device_arrays on;
    const auto& exec = on.device.exec;
    const std::int64_t width = width_for(layout, 32);
    const table both = encoded(dice(5).reals(3 * width), width, layout);
    const mutable_table_view rows = on.copy_of(both.view().slice(0, 2));
    const live_plan live = make_live_plan(exec, {rows}).value();
    const detail::live::patch_layout place(rows, 1, 0);
    const std::span staging = on.allocate<std::byte>(place.end());
    std::vector<std::byte> image(staging.size());
    const detail::row_patch patch = place.fill(longs{1}, image.data(), staging.data());
    require_ok(quantize_into(default_executor{}, both.view().slice(2, 1),
                             place.stand_ins(image.data(), staging.data())));
    on.device.copy(staging.data(), image.data(), image.size());
    require_ok(detail::internals::state_of(live.plan())
                   ->versions->publish(detail::device_of(exec), {}, std::span(&patch, 1)));

    const reader patched(live.plan(), {1, 0, pruned, 1});
    const reader plain(make_plan(exec, {on.copy_of(both.view())}).value(), {2, 0, pruned, 2});
    CHECK(patched.rows() == plain.rows());
    CHECK(patched.rows(true) == plain.rows(true));
  }
}

TEST_CASE("a table is swapped for one of another size, and back") {
  device_arrays on;
  const auto& exec = on.device.exec;
  const floats values(9 * 4, 7);
  const mutable_table_view old = on.copy_of(tens());
  const live_plan live = make_live_plan(exec, {old}).value();
  const reader early(live.plan(), {1});
  const reader late(live.plan(), {8});
  require_ok(live.swap(exec, {{0, on.copy_of(view(values.data(), 9, 4))}}));
  CHECK(live.is_settled(exec).value());
  require_ok(live.update(exec, {{0, ints{8}, tens().slice(2, 1)}}));
  CHECK(early.rows() == floats(4, 7));
  CHECK(late.rows() == floats{20, 21, 22, 23});
  require_ok(live.swap(exec, {{0, old}}));
  CHECK(early.rows() == floats{10, 11, 12, 13});
}

/// Generation g has the value g throughout. Each round either rewrites all rows, or swaps the table
/// and then spoils the old one. On a GPU a lookup of so few rows ends before a write can overlap
/// it, so ROWPOOL_TESTS_LIVE_REPEATS has each lookup take them many times.
TEST_CASE("readers see whole generations, in order, while a writer updates and swaps") {
  const row_layout layout = GENERATE(row_layout{row_format::fp32},
                                     row_layout{row_format::int8, scale_placement::separate});
  constexpr std::int64_t rows = 40;
  constexpr std::int64_t width = 72;
  const char* asked = std::getenv("ROWPOOL_TESTS_LIVE_REPEATS");  // NOLINT(concurrency-mt-unsafe)
  const std::size_t repeats = asked != nullptr ? std::stoul(asked) : 1;
  REQUIRE(repeats > 0);
  const int generations = tested_device::is_host || asked != nullptr ? 2000 : 30;
  device_arrays on;
  const auto& exec = on.device.exec;
  const auto generation = [&](int number) {
    const floats values(rows * width, static_cast<float>(number));
    return quantize(view(values.data(), rows, width), layout).value();
  };
  const table zeros = generation(0);
  std::array tables{on.copy_of(zeros.view()), on.copy_of(zeros.view())};
  const auto fill_spare = [&](int number) {
    const table values = generation(number);
    const table there = on.device.take(values.view());
    require_ok(quantize_into(exec, there.view(), tables[1]));
    std::ignore = on.device.bring(tables[1]);
  };
  const live_plan live = make_live_plan(exec, {tables[0]}).value();
  const longs ids = from_to(0, rows);
  longs repeated;
  for (std::size_t i = 0; i < repeats; ++i) {
    repeated.insert(repeated.end(), ids.begin(), ids.end());
  }
  std::atomic<int> published = 0;
  std::atomic<int> wrong = 0;
  std::atomic<int> calls = 0;
  const auto read_all = [&](bool sequence) {
    const reader own(live.plan(), repeated);
    for (int least = 0; least < generations; ++calls) {
      least = published;
      const floats found = own.sampled_rows(sequence, repeats);
      wrong +=
          found[0] < static_cast<float>(least) || found != floats(found.size(), found[0]) ? 1 : 0;
    }
  };
  {
    const std::jthread pools(read_all, false);
    const std::jthread lists(read_all, true);
    for (int number = 1; number <= generations; published = number++) {
      while (calls < number) {
        std::this_thread::yield();
      }
      if (number % 4 != 0) {
        const table values = generation(number);
        require_ok(live.update(exec, {{0, ids, values.view()}}));
        continue;
      }
      fill_spare(number);
      require_ok(live.swap(exec, {{0, tables[1]}}));
      std::swap(tables[0], tables[1]);
      require_ok(live.settle(exec));
      fill_spare(-1);
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("a broadcast feature of a live plan gives every sample the current rows") {
  device_arrays on;
  const auto& exec = on.device.exec;
  const live_plan live = make_live_plan(exec, {on.copy_of(tens())}).value();
  const std::array input{
      feature_bags{.indices = on.copy_of(ints{1, 3}), .length = 2, .broadcast = true}};
  const std::span<float> out = on.allocate<float>(8);
  const lookup_options options =
      on.options_for(bounds_policy::fatal, 0, workspace_bytes(exec, live.plan(), {2, 1}).value());
  const auto look_up = [&] {
    require_ok(pooled_lookup(exec, live.plan(), input, view(out.data(), 2, 4), options));
    require_ok(on.fault_in(options.first_fault));
    return on.read(out);
  };
  CHECK(look_up() == floats{40, 42, 44, 46, 40, 42, 44, 46});
  const floats fresh(4, 1);
  require_ok(live.update(exec, {{0, ints{3}, view(fresh.data(), 1, 4)}}));
  CHECK(look_up() == floats{11, 12, 13, 14, 11, 12, 13, 14});
}

}  // namespace
}  // namespace rowpool::test
