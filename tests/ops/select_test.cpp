#include <map>

#include "tests/ops/rig.hpp"

namespace rowpool::test {
namespace {

using namespace ops;

/// The input row of each output row, if the output has these segments.
longs rows_chosen(const longs& lengths, const longs& segments) {
  const longs offsets = offsets_of(lengths);
  longs rows;
  for (const std::int64_t segment : segments) {
    std::ranges::copy(from_to(at(offsets, segment), at(offsets, segment + 1)),
                      std::back_inserter(rows));
  }
  return rows;
}

longs gather(const longs& values, const longs& rows, std::int64_t columns = 1) {
  longs out;
  for (std::int64_t i = 0; i < std::ssize(rows) * columns; ++i) {
    out.push_back(at(values, at(rows, i / columns) * columns + i % columns));
  }
  return out;
}

/// Checks `forward(in, out, options)` and `backward(lengths, gradient, out, options)`.
template <class T, class Forward, class Backward>
void check_choice(ops_rig& on, dice& random, std::int64_t count, const longs& segments,
                  const Forward& forward, const Backward& backward) {
  const longs lengths = draw_lengths(random, count);
  const longs rows = rows_chosen(lengths, segments);
  const std::int64_t columns = random.pick({1, 3, 4});
  const std::int64_t in_rows = offsets_of(lengths).back() + 2;
  const std::int64_t out_rows = std::ssize(rows);
  const longs values = draw(random, in_rows * columns, -99, 99);
  const longs weights = draw(random, in_rows, -99, 99);
  const sparse_data in{on.put(as<int>(lengths)),
                       view(on.put(as<T>(values)).data(), in_rows, columns),
                       on.put(as<float>(weights))};
  const auto entries = std::max<std::int64_t>({count, std::ssize(segments), 5});
  const options asked = on.measuring(entries);
  on.ok(forward(in, mutable_sparse_data{}, asked));
  REQUIRE(*asked.size == out_rows);

  const auto out_lengths = on.blank<int>(std::ssize(segments));
  const auto out_values = on.blank<T>(out_rows * columns);
  const auto out_weights = on.blank<float>(out_rows);
  on.ok(forward(
      in, mutable_sparse_data{out_lengths, view(out_values.data(), out_rows, columns), out_weights},
      on.room(entries)));
  CHECK(whole(out_lengths) == gather(lengths, segments));
  CHECK(whole(out_values) == gather(values, rows, columns));
  CHECK(whole(out_weights) == gather(weights, rows));

  const longs gradient = draw(random, out_rows * columns, -3, 3);
  longs expected(values.size());
  for (std::int64_t i = 0; i < std::ssize(gradient); ++i) {
    at(expected, at(rows, i / columns) * columns + i % columns) += at(gradient, i);
  }
  const auto sums = on.blank<T>(in_rows * columns);
  on.ok(backward(in.lengths, view(on.put(as<T>(gradient)).data(), out_rows, columns),
                 view(sums.data(), in_rows, columns), on.room(entries)));
  CHECK(whole(sums) == expected);
  on.release();
}

TEST_CASE("selects and permutes repeat and omit segments, and their backwards sum the copies") {
  ON_EACH_OPS_RIG(on);
  dice random(6);
  for (const std::int64_t samples : longs{0, 1, 7, many / 4}) {
    CAPTURE(samples);
    longs chosen = draw(random, samples > 0 ? samples + 3 : 0, 0, samples - 1);
    auto indices = on.put(chosen);
    check_choice<float>(
        on, random, samples, chosen,
        [&](const auto&... rest) { return jagged_index_select(on.exec, indices, rest...); },
        [&](const auto&... rest) {
          return jagged_index_select_backward(on.exec, indices, rest...);
        });
    indices = on.put(chosen);
    check_choice<std::int64_t>(
        on, random, samples, chosen,
        [&](const auto&... rest) { return permute_1d_sparse_data(on.exec, indices, rest...); },
        [&](const auto&... rest) {
          return jagged_index_select_backward(on.exec, indices, rest...);
        });

    longs segments;
    for (std::int64_t i = 0; i < 3 * std::ssize(chosen); ++i) {
      segments.push_back(i / std::ssize(chosen) * samples + at(chosen, i % std::ssize(chosen)));
    }
    indices = on.put(chosen);
    check_choice<float16>(
        on, random, 3 * samples, segments,
        [&](const auto&... rest) {
          return keyed_jagged_index_select(on.exec, indices, 3, rest...);
        },
        [&](const auto&... rest) {
          return keyed_jagged_index_select_backward(on.exec, indices, 3, rest...);
        });

    chosen = {3, 0, 3, 1, 3};
    indices = on.put(chosen);
    check_choice<float>(
        on, random, 4 * samples, rows_chosen(longs(4, samples), chosen),
        [&](const auto&... rest) { return permute_2d_sparse_data(on.exec, indices, 4, rest...); },
        [&](const auto&... rest) {
          return permute_2d_sparse_data_backward(on.exec, indices, 4, rest...);
        });
  }
}

TEST_CASE("a permute totals long features in parts that do not divide them evenly") {
  ON_EACH_OPS_RIG(on);
  dice random(7);
  constexpr std::int64_t samples = 8195;
  const longs chosen{1, 0};
  const auto indices = on.put(chosen);
  check_choice<float>(
      on, random, 2 * samples, rows_chosen(longs(2, samples), chosen),
      [&](const auto&... rest) { return permute_2d_sparse_data(on.exec, indices, 2, rest...); },
      [&](const auto&... rest) {
        return permute_2d_sparse_data_backward(on.exec, indices, 2, rest...);
      });
}

TEST_CASE("bad selections are refused, and write nothing") {
  ON_EACH_OPS_RIG(on);
  const sparse_data in{on.put(ints{1, 2}), on.put(longs{7, 8, 9})};
  const auto lengths = on.blank<int>(2);
  const auto values = on.blank<std::int64_t>(3);
  const mutable_sparse_data out{lengths, values};
  const auto swap = on.put(ints{1, 0});
  const options room = on.room();
  on.fails(permute_1d_sparse_data(on.exec, on.put(ints{2, -1}), in, out, room),
           errc::index_out_of_range, {"permute[0] is 2", "from 0 to 1"});
  on.fails(jagged_index_select(on.exec, swap, {{}, values.first(0)}, out, room),
           errc::index_out_of_range, {"indices[0]", "nothing to choose"});
  on.refuses(permute_2d_sparse_data(on.exec, on.put(ints{1, 1}), 2, in, out, room),
             {"out has 3 rows", "at least 4"});
  on.refuses(permute_1d_sparse_data(on.exec, swap, {on.put(ints{1, 3}), in.values}, out, room),
             {"values has 3 rows", "at least 4"});
  on.fails(permute_2d_sparse_data(on.exec, swap, 2, {on.put(ints{4, -1}), in.values}, out, room),
           errc::bad_offsets, {"lengths[1] is -1"});
  on.refuses(permute_2d_sparse_data(on.exec, swap, 3, in, out, room),
             {"lengths has 2", "3 features"});
  on.refuses(permute_1d_sparse_data(on.exec, swap.first(1), in, out, room),
             {"out.lengths has 2", "expected 1"});
  on.refuses(
      permute_1d_sparse_data(on.exec, swap, {in.lengths, in.values, on.put(floats(3))}, out, room),
      {"out.weights is left out"});
  on.refuses(
      jagged_index_select_backward(on.exec, swap, in.lengths, on.put(longs(2)), values, room),
      {"gradient has 2 rows", "at least 3"});
  CHECK(whole(lengths) == longs(2, -77));
  CHECK(whole(values) == longs(3, -77));
}

TEST_CASE("a permutation is inverted, and expanded to its segments' entries") {
  ON_EACH_OPS_RIG(on);
  dice random(7);
  for (const std::int64_t size : longs{0, 5, many}) {
    longs permute = from_to(0, size);
    for (std::int64_t i = 1; i < size; ++i) {
      std::swap(at(permute, i), at(permute, random.between(0, i)));
    }
    const auto inverse = on.blank<int>(size);
    on.ok(invert_permute(on.exec, on.put(permute), inverse, on.room()));
    CHECK(gather(whole(inverse), permute) == from_to(0, size));

    const longs lengths = draw_lengths(random, size);
    const longs expected = rows_chosen(lengths, permute);
    const auto out = on.blank<std::int64_t>(std::ssize(expected));
    on.ok(expand_into_jagged_permute(on.exec, on.put(permute), on.put(offsets_of(lengths)),
                                     on.put(as<int>(offsets_of(gather(lengths, permute)))), out,
                                     on.room()));
    CHECK(whole(out) == expected);
  }
  const auto out = on.blank<int>(4);
  const auto offsets = on.put(ints{0, 1, 4});
  on.refuses(invert_permute(on.exec, on.put(ints{3, 3, 0, 3}), out, on.room()),
             {"permute lacks 1"});
  on.fails(invert_permute(on.exec, on.put(ints{0, 1, 4, 2}), out, on.room()),
           errc::index_out_of_range, {"permute[2] is 4"});
  on.fails(
      expand_into_jagged_permute(on.exec, on.put(ints{1, 0}), offsets, offsets, out, on.room()),
      errc::bad_offsets, {"out_offsets[1] is 1; expected 3"});
  on.refuses(expand_into_jagged_permute(on.exec, on.put(ints{0, 1}), offsets, offsets, out.first(3),
                                        on.room()),
             {"out has 3 rows"});
}

TEST_CASE("unique indices are distinct within each group of features") {
  ON_EACH_OPS_RIG(on);
  dice random(8);
  // Features 1 and 2 share a table.
  const longs bases = {0, 50, 50, 1L << 40, (1L << 40) + 9};
  const longs groups = {0, 1, 3, 3, 4};
  for (const std::int64_t batch : longs{0, 3, many / 20}) {
    const longs offsets = offsets_of(draw_lengths(random, 4 * batch));
    longs ids = draw(random, offsets.back() + 2, 0, 8);
    std::map<std::int64_t, std::int64_t> by_key;
    longs keys;
    for (std::int64_t bag = 0; bag < 4 * batch; ++bag) {
      for (std::int64_t i = at(offsets, bag); i < at(offsets, bag + 1); ++i) {
        at(ids, i) *= bag / batch == 2 ? 1000 : 1;
        by_key[keys.emplace_back(at(bases, bag / batch) + at(ids, i))] = at(ids, i);
      }
    }
    const auto rank_of = [&](std::int64_t key) {
      return std::distance(by_key.begin(), by_key.lower_bound(key));
    };
    longs lengths;
    for (std::size_t g = 0; g + 1 < groups.size(); ++g) {
      const std::int64_t count = rank_of(at(bases, groups[g + 1])) - rank_of(at(bases, groups[g]));
      const std::int64_t bags = (groups[g + 1] - groups[g]) * batch;
      for (std::int64_t bag = 0; bag < bags; ++bag) {
        lengths.push_back((count + bags - 1 - bag) / bags);
      }
    }
    longs distinct;
    for (const auto& [key, id] : by_key) {
      distinct.push_back(id);
    }
    std::ranges::transform(keys, keys.begin(), rank_of);
    keys.resize(ids.size(), -1);

    const auto out_lengths = on.blank<int>(4 * batch);
    const auto out_offsets = on.blank<int>(4 * batch + 1);
    const auto out_ids = on.blank<std::int64_t>(std::ssize(distinct));
    const auto reverse = on.blank<std::int64_t>(std::ssize(ids));
    const id_spaces spaces{on.put(bases), on.put(groups)};
    const options asked = on.measuring(std::ssize(ids));
    on.ok(jagged_unique_indices(on.exec, spaces, on.put(offsets), on.put(ids), {}, asked));
    CHECK(*asked.size == std::ssize(distinct));
    on.ok(jagged_unique_indices(on.exec, spaces, on.put(offsets), on.put(ids),
                                {out_lengths, out_offsets, out_ids, reverse},
                                on.room(std::ssize(ids))));
    CHECK(whole(out_lengths) == lengths);
    CHECK(whole(out_offsets) == offsets_of(lengths));
    CHECK(whole(out_ids) == distinct);
    CHECK(whole(reverse) == keys);
  }
  on.fails(
      jagged_unique_indices(on.exec, {on.put(bases), on.put(groups)}, on.put(ints{0, 2, 2, 2, 2}),
                            on.put(ints{49, 50}), {}, on.measuring()),
      errc::index_out_of_range, {"indices[1] is 50", "to 49"});
  on.refuses(jagged_unique_indices(on.exec, {on.put(bases), on.put(ints{0, 3})}, on.put(ints(5)),
                                   {}, {}, on.measuring()),
             {"hash_size_offsets[1] is 3; expected 4"});
}

}  // namespace
}  // namespace rowpool::test
