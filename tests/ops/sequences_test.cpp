#include "tests/ops/rig.hpp"

namespace rowpool::test {
namespace {

using ops::side;

TEST_CASE("segments are cut and padded at either end") {
  ON_EACH_OPS_RIG(on);
  const std::span values = on.put(ints{1, 2, 3, 4, 5, 6});
  const std::span offsets = on.put(ints{0, 4, 4, 6});
  const auto check = [&](const ops::sequence_ends& ends, const longs& padded, const longs& back) {
    const ops::jagged_offsets cut = ops::jagged_offsets(offsets).with(ends);
    const std::span dense = on.blank<std::int32_t>(9);
    on.ok(
        ops::jagged_to_padded_dense(on.exec, values, cut, view(dense.data(), 3, 3), on.room(), 9));
    CHECK(whole(dense) == padded);
    const std::span jagged = on.blank<std::int32_t>(6);
    on.ok(ops::jagged_to_padded_dense_backward(on.exec, view(dense.data(), 3, 3), cut, jagged,
                                               on.room()));
    CHECK(whole(jagged) == back);
  };
  check({}, {1, 2, 3, 9, 9, 9, 5, 6, 9}, {1, 2, 3, 0, 5, 6});
  check({.keep = side::end}, {2, 3, 4, 9, 9, 9, 5, 6, 9}, {0, 2, 3, 4, 5, 6});
  check({.pad = side::start}, {1, 2, 3, 9, 9, 9, 9, 5, 6}, {1, 2, 3, 0, 5, 6});
  check({side::end, side::start}, {2, 3, 4, 9, 9, 9, 9, 5, 6}, {0, 2, 3, 4, 5, 6});
}

TEST_CASE("the ends apply to every level") {
  ON_EACH_OPS_RIG(on);
  const std::span values = on.put(ints{1, 2, 3, 4, 5, 6});
  const auto cut = ops::jagged_offsets(on.put(ints{0, 3, 4}), on.put(ints{0, 1, 4, 5, 6}))
                       .with({side::end, side::start});
  const std::span dense = on.blank<std::int32_t>(8);
  on.ok(ops::jagged_to_padded_dense(on.exec, values, cut, ops::dense_view(dense.data(), 2, 2, 2),
                                    on.room()));
  CHECK(whole(dense) == longs{3, 4, 0, 5, 0, 0, 0, 6});
  const std::span jagged = on.blank<std::int32_t>(6);
  on.ok(ops::dense_to_jagged(on.exec, ops::dense_view(dense.data(), 2, 2, 2), cut, jagged,
                             on.room()));
  CHECK(whole(jagged) == longs{0, 0, 3, 4, 5, 6});
  const std::span sums = on.blank<std::int32_t>(4);
  on.ok(ops::jagged_dense_broadcast_backward(on.exec, values, cut,
                                             ops::dense_view(sums.data(), 1, 2, 2), on.room()));
  CHECK(whole(sums) == longs{3, 4, 0, 11});
}

TEST_CASE(
    "an operand with a batch of one acts as its copies would, and gets the sum of their "
    "gradients") {
  ON_EACH_OPS_RIG(on);
  dice random(1);
  const ops::sequence_ends ends{GENERATE(side::start, side::end), GENERATE(side::start, side::end)};
  const std::int64_t width = GENERATE(3, 260);
  constexpr std::int64_t batch = 30;
  constexpr std::int64_t extent = 5;
  const longs starts = offsets_of(draw(random, batch, 0, 8), 1);
  const auto offsets = ops::jagged_offsets(on.put(starts)).with(ends);
  const auto jagged = [&] {
    return on.matrix(starts.back() + 1, width,
                     as<float>(draw(random, (starts.back() + 1) * width, -5, 5)));
  };
  const auto dense = [&](const floats& values) {
    return ops::dense_view(on.put(values).data(), std::ssize(values) / extent / width, extent,
                           width);
  };
  const auto contents = [](const auto& all) { return floats(all.data, all.data + all.size()); };
  const auto summed = [&](const floats& all) {
    floats sums(detail::to_size(extent * width));
    for (std::size_t i = 0; i < all.size(); ++i) {
      sums[i % sums.size()] += all[i];
    }
    return sums;
  };
  const floats one = as<float>(draw(random, extent * width, -5, 5));
  floats copies;
  for (std::int64_t b = 0; b < batch; ++b) {
    copies.insert(copies.end(), one.begin(), one.end());
  }
  const auto x = jagged();
  const auto gradient = jagged();
  const auto results = [&](const floats& y) {
    const std::array out{jagged(), jagged(), jagged()};
    const auto padded = dense(copies);
    const auto of_y = dense(y);
    on.ok(ops::jagged_dense_elementwise_add(on.exec, x, offsets, dense(y), padded, on.room()));
    on.ok(ops::jagged_dense_elementwise_add_jagged_output(on.exec, x, offsets, dense(y), out[0],
                                                          on.room()));
    on.ok(ops::jagged_dense_elementwise_mul(on.exec, x, offsets, dense(y), out[1], on.room()));
    on.ok(ops::jagged_dense_elementwise_mul_backward(on.exec, gradient, x, offsets, dense(y),
                                                     out[2], of_y, on.room()));
    return std::vector{contents(padded), contents(out[0]), contents(out[1]), contents(out[2]),
                       summed(contents(of_y))};
  };
  const std::vector<floats> shared = results(one);
  CHECK((shared == results(copies)));

  const auto padded = dense(copies);
  on.ok(ops::jagged_to_padded_dense(on.exec, x, offsets, padded, on.room()));
  floats added = contents(padded);
  std::ranges::transform(added, copies, added.begin(), std::plus{});
  CHECK((shared[0] == added));
  for (const ops::any_view& incoming : {ops::any_view(x), ops::any_view(padded)}) {
    const auto of_y = dense(one);
    on.ok(ops::jagged_dense_broadcast_backward(on.exec, incoming, offsets, of_y, on.room()));
    CHECK((contents(of_y) == summed(contents(padded))));
  }
  on.refuses(ops::jagged_dense_broadcast_backward(on.exec, x, offsets, padded, on.room()),
             {"batch of 30"});
  on.refuses(
      ops::jagged_dense_elementwise_add(on.exec, x, offsets, dense(one), dense(one), on.room()),
      {"out is"});
}

TEST_CASE("concat joins each sample's rows, and split undoes it") {
  ON_EACH_OPS_RIG(on);
  dice random(2);
  const std::int64_t prefix = GENERATE(0, 2);
  const int fixed_sides = GENERATE(0, 1, 2, 3);
  const std::int64_t width = fixed_sides % 2 == 0 ? 3 : 8;
  constexpr std::int64_t batch = many / 10;
  std::array<longs, 2> starts;
  std::array<longs, 2> values;
  std::array<ops::segments, 2> sides;
  for (std::size_t s = 0; s < 2; ++s) {
    const bool is_fixed = (fixed_sides >> s & 1) != 0;
    starts[s] = offsets_of(is_fixed ? longs(batch, 3) : draw_lengths(random, batch));
    values[s] = draw(random, starts[s].back() * width, 0, 99);
    sides[s] =
        is_fixed ? ops::segments{.length = 3} : ops::segments{on.put(as<std::int32_t>(starts[s]))};
  }
  longs expected;
  longs expected_offsets{0};
  for (std::int64_t b = 0; b < batch; ++b) {
    const auto add = [&](std::size_t s, std::int64_t first, std::int64_t end) {
      expected.insert(expected.end(), values[s].begin() + first * width,
                      values[s].begin() + end * width);
    };
    const std::int64_t middle = std::min(at(starts[1], b) + prefix, at(starts[1], b + 1));
    add(1, at(starts[1], b), middle);
    add(0, at(starts[0], b), at(starts[0], b + 1));
    add(1, middle, at(starts[1], b + 1));
    expected_offsets.push_back(std::ssize(expected) / width);
  }
  const auto rows_of = [&](std::span<float16> all) {
    return view(all.data(), std::ssize(all) / width, width);
  };
  const ops::concat_layout layout{sides[0], sides[1], prefix};
  const std::span joined = on.blank<float16>(std::ssize(expected));
  const std::span joined_offsets = on.blank<std::int64_t>(batch + 1);
  const ops::options room = on.room();
  on.ok(ops::jagged_concat(on.exec, rows_of(on.put(as<float16>(values[0]))),
                           rows_of(on.put(as<float16>(values[1]))), layout, rows_of(joined),
                           joined_offsets, room));
  CHECK((whole(joined) == expected));
  CHECK((whole(joined_offsets) == expected_offsets));
  CHECK(*room.size == expected_offsets.back());

  const std::array parts{on.blank<float16>(std::ssize(values[0])),
                         on.blank<float16>(std::ssize(values[1]))};
  on.ok(ops::jagged_concat_backward(on.exec, rows_of(joined), layout, rows_of(parts[0]),
                                    rows_of(parts[1]), room));
  CHECK((whole(parts[0]) == values[0] && whole(parts[1]) == values[1]));
  const std::span again = on.blank<float16>(std::ssize(expected));
  on.ok(ops::jagged_split_backward(on.exec, rows_of(parts[0]), rows_of(parts[1]), layout,
                                   rows_of(again), room));
  CHECK((whole(again) == expected));
}

TEST_CASE("concat and split refuse sides that do not fit, and write nothing") {
  ON_EACH_OPS_RIG(on);
  const std::span three = on.put(ints{1, 2, 3});
  const std::span out = on.blank<std::int32_t>(5);
  const auto concat = [&](const ints& left, const ops::segments& right, const ops::options& room) {
    return ops::jagged_concat(on.exec, three, three, {{on.put(left)}, right}, out, {}, room);
  };
  on.fails(concat({0, 2, 1}, {.length = 1}, on.room()), errc::bad_offsets, {"left_offsets[2]"});
  on.fails(concat({1, 2}, {.length = 1}, on.room()), errc::bad_offsets, {"left_offsets[0]"});
  on.fails(concat({0, 1}, {on.put(ints{0, 4})}, on.room()), errc::bad_offsets,
           {"right_offsets[1]"});
  on.refuses(concat({0, 3}, {.length = 3}, on.room()), {"out has 5 rows", "at least 6"});
  on.refuses(concat({0, 1, 2}, {.length = 2}, on.room()), {"right has 3 rows"});
  on.refuses(concat({0, 1}, {on.put(ints{0, 1, 2})}, on.room()), {"right has 3 offsets"});
  on.refuses(concat({0, 1}, {on.put(ints{0, 1}), 1}, on.room()), {"both offsets and a length"});
  const ops::options measuring = on.measuring();
  on.ok(concat({0, 3}, {.length = 3}, measuring));
  CHECK(*measuring.size == 6);
  on.refuses(ops::jagged_split(on.exec, three, {{.length = 5}, {.length = 0}}, out,
                               on.blank<std::int32_t>(1), on.room()),
             {"values has 3 rows"});
  CHECK(whole(out) == longs(5, -77));
}

}  // namespace
}  // namespace rowpool::test
