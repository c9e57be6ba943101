// Tables that are keyed by 64-bit values, and features that transform their ids.

#include <map>

#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

using hashes = std::vector<std::uint64_t>;

const longs keys_of_tens{INT64_MIN, -1, 0, INT64_MAX, 77};

TEST_CASE("every 64-bit value can be a key, signed or not") {
  ON_EACH_BACK_END(exec);
  const key_index index = key_index::of(keys_of_tens).value();
  const plan run = make_plan(exec, {tens().with_remap(index.remap())}).value();
  const floats expected{10, 11, 12, 13, 20, 22, 24, 26, 70, 72, 74, 76};
  CHECK(pooled(exec, run,
               bags{named(longs{-1, INT64_MIN, 0, INT64_MAX, 77}), named(ints{0, 1, 3, 5})},
               3) == expected);
  const hashes ids{UINT64_MAX, std::uint64_t{1} << 63, 0, INT64_MAX, 77};
  const std::vector<std::size_t> offsets{0, 1, 3, 5};
  CHECK(pooled(exec, run, bags{ids, offsets}, 3) == expected);
  CHECK(pooled(exec, run, bags{named(ints{-1}), named(ints{0, 1})}, 1) == floats{10, 11, 12, 13});

  floats rows(12, nan);
  require_ok(sequence_lookup(exec, run, bags{named(longs{77, 5, -1}), named(ints{0, 3})},
                             view(rows.data(), 3, 4)));
  CHECK(rows == floats{40, 41, 42, 43, 0, 0, 0, 0, 10, 11, 12, 13});
}

TEST_CASE("a uint32_t is its own value, and never a negative one") {
  ON_EACH_BACK_END(exec);
  const std::vector<std::uint32_t> ids{0xFFFF'FFFF, 0x8000'0000, 3};
  const std::vector<std::uint32_t> offsets{0, 1, 2, 3};
  const key_index index = key_index::of(longs{-1, 0xFFFF'FFFF, INT32_MIN, 0x8000'0000, 3}).value();
  const plan keyed = make_plan(exec, {tens().with_remap(index.remap())}).value();
  const floats expected{10, 11, 12, 13, 30, 31, 32, 33, 40, 41, 42, 43};
  CHECK(pooled(exec, keyed, bags{ids, offsets}, 3) == expected);
  CHECK(pooled(exec, keyed, std::array{feature_bags{.indices = ids, .offsets = offsets}}, 3) ==
        expected);
  floats out(12);
  require_ok(sequence_lookup(exec, keyed, bags{ids, offsets}, view(out.data(), 3, 4)));
  CHECK(out == expected);

  const plan modulo = make_plan(exec, {tens()}, {{.transform = id_transform::modulo}}).value();
  CHECK(pooled(exec, modulo, bags{ids, offsets}, 3) ==
        floats{0, 1, 2, 3, 30, 31, 32, 33, 30, 31, 32, 33});
  const plan padded = make_plan(exec, {tens()}, {{.padding_index = 0x8000'0000}}).value();
  check_error(pooled_lookup(exec, padded, bags{ids, offsets}, view(out.data(), 3, 4)),
              errc::index_out_of_range, {"index 4294967295"});
  longs faults(1);
  CHECK(pooled(exec, padded, bags{ids, offsets}, 3,
               {.bounds = bounds_policy::skip, .fault_counts = faults}) ==
        floats{0, 0, 0, 0, 0, 0, 0, 0, 30, 31, 32, 33});
  CHECK(faults == longs{1});
  check_error(pooled_lookup(exec, keyed, bags{offsets, ids}, view(out.data(), 2, 4)),
              errc::bad_offsets, {"4294967295"});
  check_invalid(make_plan(exec, {tens().with_remap(remap_by_array(offsets))}).status(),
                {"uint32_t"});
}

TEST_CASE("unknown ids share rows as their rule says, and a damaged rule is a fault") {
  ON_EACH_BACK_END(exec);
  longs entries(16);
  const auto first_columns = [&](const longs& rule, const longs& ids) {
    std::ranges::copy(rule, entries.begin() + 8);
    const plan run =
        make_plan(exec,
                  {tens().with_remap({remap_kind::keys, entries, 0, unknown_id::shared_rows, 1})})
            .value();
    const floats out = pooled(exec, run, std::array{feature_bags{.indices = ids, .length = 1}},
                              std::ssize(ids), {bounds_policy::skip});
    return floats{out[0], out[4], out[8], out[12]};
  };
  CHECK(first_columns({2, 0, 0, 1, 1, 4, 1}, {6, 7, -1, INT64_MIN}) == floats{10, 40, 40, 10});
  CHECK(first_columns({2, 100, 1, 1, 1, 4, 1}, {99, 100, 201, -2}) == floats{10, 40, 40, 10});
  CHECK(first_columns({2, 0, 0, 1, 0, 5, 1}, {0, 1, 2, 3}) == floats(4, 0));
  CHECK(first_columns({3, 0, 0, 1, 1, 1, 1}, {0, 1, 2, 3}) == floats(4, 0));
}

TEST_CASE("an unknown id does what its table says") {
  ON_EACH_BACK_END(exec);
  const key_index index = key_index::of(keys_of_tens).value();
  const longs ids{77, 5, 9, 6};
  const ints offsets{0, 3, 4};
  const bags input{ids, offsets};
  const auto plan_for = [&](const row_remap& remap) {
    return make_plan(exec, {tens().with_remap(remap)},
                     {{.pooling = pooling::mean, .padding_index = 9}})
        .value();
  };
  std::vector<feature_counters> counters(1);
  CHECK(pooled(exec, plan_for(index.remap()), input, 2, {.counters = counters}) ==
        floats{40, 41, 42, 43, 0, 0, 0, 0});
  CHECK(counters[0] == feature_counters{2, 4, 0, 2});
  CHECK(pooled(exec, plan_for(index.remap(unknown_id::count)), input, 2) ==
        floats{20, 20.5, 21, 21.5, 0, 0, 0, 0});
  CHECK(pooled(exec, plan_for(index.remap(unknown_id::default_row, 2)), input, 2) ==
        floats{30, 31, 32, 33, 20, 21, 22, 23});

  const plan strict = plan_for(index.remap(unknown_id::fault));
  floats out(8);
  check_error(pooled_lookup(exec, strict, input, view(out.data(), 2, 4)), errc::index_out_of_range,
              {"bag 0, position 1", "no row for id 5"});
  longs faults(1);
  CHECK(pooled(exec, strict, input, 2, {.bounds = bounds_policy::warn, .fault_counts = faults}) ==
        floats{20, 21, 22, 23, 0, 1, 2, 3});
  CHECK(faults == longs{2});
  CHECK(pooled(exec, strict, input, 2, {bounds_policy::skip}) ==
        floats{20, 20.5, 21, 21.5, 0, 0, 0, 0});
}

TEST_CASE("a table that lacks -1 finds no fault in the lanes beyond a bag") {
  ON_EACH_BACK_END(exec);
  const key_index index = key_index::of(longs{1, 2}).value();
  const plan run = make_plan(exec, {tens().with_remap(index.remap(unknown_id::fault))}).value();
  const longs ids{2, 3};
  const ints offsets{0, 2};
  longs faults(1);
  const lookup_options options{.bounds = bounds_policy::skip, .fault_counts = faults};
  CHECK(pooled(exec, run, bags{ids, offsets}, 1, options) == floats{10, 11, 12, 13});
  CHECK(faults == longs{1});
  floats rows(8);
  require_ok(sequence_lookup(exec, run, bags{ids, offsets}, view(rows.data(), 2, 4), options));
  CHECK(faults == longs{1});
}

TEST_CASE("keys give the bits of their rows' numbers, in every layout and for any bag") {
  ON_EACH_BACK_END(exec);
  dice random(5);
  constexpr std::int64_t rows = 700;
  constexpr std::int64_t left_out = -7;
  longs keys;
  for (std::uint64_t row = 0; row < rows; ++row) {
    keys.push_back(static_cast<std::int64_t>(detail::mix(row)));
  }
  const key_index index = key_index::of(keys).value();
  CHECK(index.bytes() == 16 * rows);
  longs by_key;
  longs by_row;
  longs offsets{0};
  for (const std::int64_t length : {0, 1, 1, 20, 3, 70, 0, 300, 5, 1100}) {
    for (std::int64_t i = 0; i < length; ++i) {
      by_row.push_back(random.one_in(5) ? left_out : random.between(0, rows - 1));
      by_key.push_back(by_row.back() == left_out ? random.between(-9, 9)
                                                 : keys.data()[by_row.back()]);
    }
    offsets.push_back(std::ssize(by_row));
  }
  const floats weights = random.reals(std::ssize(by_row));
  const floats values = random.reals(rows * 24);
  for (const row_layout& layout : any_width_layouts()) {
    const table stored = quantize(view(values.data(), rows, 24), layout).value();
    feature how{.pooling = random.pick({pooling::sum, pooling::mean, pooling::mean, pooling::max})};
    how.weighting =
        how.pooling == pooling::mean && random.one_in(2) ? weighting::normalize : weighting::scale;
    const plan keyed = make_plan(exec, {stored.view().with_remap(index.remap())}, {how}).value();
    how.padding_index = left_out;
    const plan numbered = make_plan(exec, {stored.view()}, {how}).value();
    CHECK(pooled(exec, keyed, bags{by_key, offsets, weights}, 10) ==
          pooled(exec, numbered, bags{by_row, offsets, weights}, 10));
  }
}

TEST_CASE("a key index agrees with a map, however its keys cluster") {
  for (const std::int64_t count : {0, 1, 4, 5, 21, 5000}) {
    for (const int shift : {0, 32, 50}) {
      longs keys;
      std::map<std::int64_t, std::int64_t> rows;
      for (std::int64_t row = 0; row < count; ++row) {
        rows[keys.emplace_back((count / 2 - row) * (std::int64_t{1} << shift))] = row;
      }
      const key_index index = key_index::of(keys).value();
      std::int64_t wrong = 0;
      for (std::int64_t i = -count - 1; i <= count; ++i) {
        const std::int64_t key = i * (std::int64_t{1} << shift);
        wrong += index.row_of(key) != (rows.contains(key) ? rows[key] : pruned) ? 1 : 0;
      }
      CHECK(wrong == 0);
    }
  }
  check_invalid(key_index::of(longs{4, -1, 8, -1}).status(), {"keys[1] and keys[3]", "-1"});
}

TEST_CASE("a damaged key index reads nothing outside the table, and ends its search") {
  ON_EACH_BACK_END(exec);
  const longs ones(16, -1);
  const plan run = make_plan(exec, {tens().with_remap({remap_kind::keys, ones})}).value();
  CHECK(pooled(exec, run, bags{named(ints{3}), named(ints{0, 1})}, 1) == floats(4, 0));
  floats out(4);
  check_error(
      pooled_lookup(exec, run, bags{named(ints{-1}), named(ints{0, 1})}, view(out.data(), 1, 4)),
      errc::index_out_of_range, {"gives row 4294967294", "stores 5"});
}

TEST_CASE("a transform brings any value among a table's ids") {
  ON_EACH_BACK_END(exec);
  const hashes ids{0, 7, UINT64_MAX, std::uint64_t{1} << 63};
  const longs offsets = from_to(0, 5);
  const auto first_column = [&](const table_view& table, const feature& how) {
    const floats out = pooled(exec, make_plan(exec, {table}, {how}).value(), bags{ids, offsets}, 4);
    return floats{out[0], out[4], out[8], out[12]};
  };
  CHECK(first_column(tens().slice(1, 4), {.transform = id_transform::modulo}) ==
        floats{10, 40, 40, 10});
  // By the Python package xxhash, the hashes modulo 5 are 4, 2, 1 and 3.
  CHECK(first_column(tens(), {.transform = id_transform::hash}) == floats{40, 20, 10, 30});
  CHECK(first_column(tens(), {.padding_index = 7, .transform = id_transform::hash}) ==
        floats{40, 0, 10, 30});
  const ints kept{0, pruned, 1, 1, 2};
  CHECK(first_column(tens().slice(2, 3).with_remap(remap_by_array(kept)),
                     {.transform = id_transform::hash}) == floats{40, 30, 0, 30});

  floats out(16);
  const plan empty =
      make_plan(exec, {tens().slice(0, 0)}, {{.transform = id_transform::hash}}).value();
  check_error(pooled_lookup(exec, empty, bags{ids, offsets}, view(out.data(), 4, 4)),
              errc::index_out_of_range, {"0 rows"});
}

TEST_CASE("rules for ids that could have no effect are refused") {
  ON_EACH_BACK_END(exec);
  const key_index index = key_index::of(keys_of_tens).value();
  const auto refusal = [&](const row_remap& remap, const feature& how = {}) {
    return make_plan(exec, {tens().with_remap(remap)}, {how}).status();
  };
  check_invalid(refusal(index.remap(), {.transform = id_transform::modulo}),
                {"feature 0", "'modulo'", "any id"});
  check_invalid(refusal(index.remap(unknown_id::default_row, 5)), {"default row is 5", "stores 5"});
  check_invalid(refusal(index.remap(unknown_id::skip, 1)), {"default row 1"});
  check_invalid(refusal({.unknown = unknown_id::fault}), {"only with a key_index"});
  check_invalid(refusal({remap_kind::keys, keys_of_tens}), {"5 entries"});
}

}  // namespace
}  // namespace rowpool::test
