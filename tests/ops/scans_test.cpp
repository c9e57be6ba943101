#include "tests/ops/rig.hpp"

namespace rowpool::test {
namespace {

using namespace ops;

template <class In, class Out>
void check_sums(ops_rig& on, const longs& values) {
  const longs complete = offsets_of(values);
  const std::int64_t size = std::ssize(values);
  const auto in = on.put(as<In>(values));
  const options room = on.room(size);
  const auto out = on.blank<Out>(size + 1);
  on.ok(complete_cumsum(on.exec, in, out, room));
  CHECK(whole(out) == complete);
  const auto shorter = on.blank<Out>(size);
  on.ok(inclusive_cumsum(on.exec, in, shorter, room));
  CHECK(whole(shorter) == longs(complete.begin() + 1, complete.end()));
  on.ok(exclusive_cumsum(on.exec, in, shorter, room));
  CHECK(whole(shorter) == longs(complete.begin(), complete.end() - 1));
}

TEST_CASE("cumulative sums are those of a plain loop, in any two types") {
  ON_EACH_OPS_RIG(on);
  dice random(1);
  for (const std::int64_t size : longs{0, 1, 17, 1025, many}) {
    const longs values = draw(random, size, size % 2 == 0 ? 0 : -50, 100);
    check_sums<std::int32_t, std::int32_t>(on, values);
    check_sums<std::int32_t, std::int64_t>(on, values);
    check_sums<std::int64_t, std::int32_t>(on, values);
  }
  check_sums<std::uint32_t, std::int64_t>(on, {1, 0xFFFF'FFFF, 0x8000'0000});
  check_sums<std::uint32_t, std::uint32_t>(on, {1, 0x8000'0000, 5});
  check_sums<std::int64_t, std::int64_t>(on, {1L << 61, -5, 1L << 61, 1L << 61});
}

TEST_CASE("a sum that does not fit is refused at its first entry") {
  ON_EACH_OPS_RIG(on);
  ints values(many, 1);
  values[many - 9] = values[many - 5] = 0x7FFF'FFFF;
  const auto in = on.put(values);
  const std::string place = "values[" + std::to_string(many - 9) + "]";
  on.fails(complete_cumsum(on.exec, in, on.blank<int>(many + 1), on.room(many)),
           errc::not_representable, {place, "32 bits"});
  on.fails(batched_complete_cumsum(on.exec, 4, in, on.blank<int>(many + 4), on.room()),
           errc::not_representable, {place});
  on.ok(complete_cumsum(on.exec, in, on.blank<std::int64_t>(many + 1), on.room(many)));
  on.fails(
      inclusive_cumsum(on.exec, on.put(longs{-1, INT64_MIN}), on.blank<std::int64_t>(2), on.room()),
      errc::not_representable, {"values[1]", "64 bits"});
  // The last entry is in no exclusive sum.
  on.ok(exclusive_cumsum(on.exec, on.put(ints{5, 0x7FFF'FFFF}), on.blank<int>(2), on.room()));
}

TEST_CASE("each row of a matrix gets its own complete sum") {
  ON_EACH_OPS_RIG(on);
  dice random(2);
  for (const std::int64_t columns : longs{0, 1, 70, many / 4}) {
    const longs values = draw(random, 5 * columns, -3, 9);
    longs expected;
    for (auto row = values.begin(); std::ssize(expected) < 5 * (columns + 1); row += columns) {
      std::ranges::copy(offsets_of(longs(row, row + columns)), std::back_inserter(expected));
    }
    const auto out = on.blank<int>(5 * (columns + 1));
    on.ok(batched_complete_cumsum(on.exec, 5, on.put(values), out, on.room()));
    CHECK(whole(out) == expected);
  }
}

TEST_CASE("ranges number the entries of each segment") {
  ON_EACH_OPS_RIG(on);
  dice random(3);
  for (const std::int64_t segments : longs{0, 1, 9, many}) {
    const longs lengths = draw_lengths(random, segments);
    longs expected;
    for (const std::int64_t length : lengths) {
      std::ranges::copy(from_to(0, length), std::back_inserter(expected));
    }
    longs starts = offsets_of(lengths);
    starts.pop_back();
    const auto out = on.blank<std::int64_t>(std::ssize(expected));
    on.ok(offsets_range(on.exec, on.put(as<int>(starts)), out, on.room()));
    CHECK(whole(out) == expected);

    const auto roomy = on.blank<int>(std::ssize(expected) + 1);
    const options room = on.room(segments);
    on.ok(lengths_range(on.exec, on.put(lengths), roomy, room));
    CHECK(*room.size == std::ssize(expected));
    expected.push_back(-77);
    CHECK(whole(roomy) == expected);
  }
}

TEST_CASE("bad ranges are refused, and write nothing") {
  ON_EACH_OPS_RIG(on);
  const auto out = on.blank<int>(4);
  const options room = on.room();
  on.fails(offsets_range(on.exec, on.put(ints{0, 3, 2, 1}), out, room), errc::bad_offsets,
           {"offsets[2] is 2", "from 3 to 4"});
  on.fails(offsets_range(on.exec, on.put(ints{0, 5}), out, room), errc::bad_offsets,
           {"offsets[1] is 5"});
  on.fails(offsets_range(on.exec, on.put(ints{1}), out, room), errc::bad_offsets,
           {"offsets[0] is 1; expected 0"});
  on.refuses(offsets_range(on.exec, {}, out, room), {"offsets is empty"});
  on.fails(lengths_range(on.exec, on.put(ints{1, -1, -2}), out, room), errc::bad_offsets,
           {"lengths[1] is -1"});
  on.fails(lengths_range(on.exec, on.put(longs{INT64_MAX, INT64_MAX, 3}), out, room),
           errc::bad_offsets, {"lengths[0]"});
  on.refuses(lengths_range(on.exec, on.put(ints{2, 3}), out, room),
             {"out has 4 rows", "at least 5"});
  CHECK(*room.size == 5);
  const options asked = on.measuring();
  on.ok(lengths_range(on.exec, on.put(ints{2, 1}), out, asked));
  CHECK(*asked.size == 3);
  CHECK(whole(out) == longs(4, -77));
}

template <class T>
void check_segment_sums(ops_rig& on, dice& random, std::int64_t segments, std::int64_t batch) {
  const longs offsets = offsets_of(draw(random, segments, 0, 9), 2);
  const longs values = draw(random, batch * offsets.back() + 1, -1, 1);
  longs expected;
  for (std::int64_t i = 0; i < segments; ++i) {
    expected.push_back(std::reduce(values.begin() + batch * at(offsets, i),
                                   values.begin() + batch * at(offsets, i + 1)));
  }
  const auto out = on.blank<T>(segments);
  on.ok(segment_sum_csr(on.exec, batch, on.put(offsets), on.put(as<T>(values)), out, on.room()));
  CHECK(whole(out) == expected);
}

TEST_CASE("segments are summed in every type") {
  ON_EACH_OPS_RIG(on);
  dice random(4);
  check_segment_sums<float>(on, random, many / 10, 3);
  check_segment_sums<std::int32_t>(on, random, 7, 100);
  check_segment_sums<std::int64_t>(on, random, 7, 0);
  check_segment_sums<double>(on, random, 0, 1);
  check_segment_sums<float16>(on, random, 20, 9);
  check_segment_sums<bfloat16>(on, random, 20, 9);
  on.fails(segment_sum_csr(on.exec, 2, on.put(ints{0, 3}), on.put(floats(5)), on.blank<float>(1),
                           on.room()),
           errc::bad_offsets, {"offsets[1] is 3", "to 2"});
}

TEST_CASE("arguments of the wrong shape, type or place are refused by name") {
  ON_EACH_OPS_RIG(on);
  const auto four = on.put(ints{0, 1, 2, 3});
  const auto values = on.put(floats(8));
  const auto out = on.blank<float>(3);
  const options room = on.room();
  on.refuses(complete_cumsum(on.exec, four, on.blank<int>(4), room), {"out has 4", "expected 5"});
  on.refuses(inclusive_cumsum(on.exec, four, four, room), {"out overlaps values"});
  on.refuses(inclusive_cumsum(on.exec, {static_cast<int*>(nullptr), 4}, four, room),
             {"values is null"});
  on.refuses(inclusive_cumsum(on.exec, {four.data(), -1}, four, room), {"-1 entries"});
  on.refuses(batched_complete_cumsum(on.exec, 3, four, on.blank<int>(7), room),
             {"4 entries", "each of 3 rows"});
  on.refuses(
      lengths_range(on.exec, four, on.blank<int>(6), {room.workspace.first(8), room.first_fault}),
      {"workspace has 8", "needs"});
  on.refuses(lengths_range(on.exec, four, on.blank<int>(6), {.measure_only = true}),
             {"size is null"});
  on.refuses(segment_sum_csr(on.exec, 1, four, values, on.blank<int>(3), room),
             {"int32 [3]", "float32 [8]"});
  on.refuses(
      segment_sum_csr(on.exec, 1, four, tensor_view<float, 1>{values.data(), {4}, {2}}, out, room),
      {"values has gaps"});
  on.refuses(segment_sum_csr(on.exec, 1, four, {}, out, room), {"values is left out"});
  on.refuses(
      segment_sum_csr(on.exec, 1, four, on.blank<std::int8_t>(3), on.blank<std::int8_t>(3), room),
      {"int8", "32 or 64"});
  check_invalid(ops::workspace_bytes(on.exec, -1).status(), {"entries is -1"});
  check_invalid(ops::sum_reduce_bytes(on.exec, -1, 16).status(), {"-1 remote inputs"});
  check_invalid(ops::sum_reduce_bytes(on.exec, detail::int64_max, 16).status(), {"fit in memory"});
}

TEST_CASE("an operator clears the fault record only once it has accepted its arguments") {
  ON_EACH_OPS_RIG(on);
  const ops::options room = on.room();
  const auto lengths = on.put(ints{1, 2});
  *on.record() = {.kind = fault_kind::bad_index, .value = 7};
  on.refuses(ops::complete_cumsum(on.exec, lengths, on.blank<int>(2), room), {"out has 2"});
  CHECK(on.record()->value == 7);
  on.ok(ops::complete_cumsum(on.exec, lengths, on.blank<int>(3), room));
  CHECK(on.record()->kind == fault_kind::none);
}

}  // namespace
}  // namespace rowpool::test
