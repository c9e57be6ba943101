#include "tests/ops/rig.hpp"

namespace rowpool::test {
namespace {

using namespace ops;

TEST_CASE("bucketizing sends each id to its rank, in order") {
  ON_EACH_OPS_RIG(on);
  const bool uneven = GENERATE(false, true);
  const bool variable = GENERATE(false, true);
  dice random(9);
  constexpr std::int64_t ranks = 3;
  const longs blocks = {10, 7};
  const longs bounds = {0, 4, 4, 30, 0, 0, 20, 21};
  for (const std::int64_t batch : longs{0, 4, many / 10}) {
    const longs sizes = variable ? longs{batch / 2, 2 * batch - batch / 2} : longs{batch, batch};
    const longs lengths = draw_lengths(random, 2 * batch);
    const longs offsets = offsets_of(lengths);
    const longs ids = draw(random, offsets.back(), 0, 40);
    longs new_lengths;
    longs new_ids;
    longs positions;
    longs landed(ids.size());
    longs ranks_of(ids.size());
    for (std::int64_t place = 0; place < ranks * 2 * batch; ++place) {
      const std::int64_t rank = place / (2 * batch);
      const std::int64_t bag = place % (2 * batch);
      const std::int64_t f = bag < sizes[0] ? 0 : 1;
      const auto start = [&](std::int64_t r) {
        return uneven ? at(bounds, 4 * f + r) : r * at(blocks, f);
      };
      new_lengths.push_back(0);
      for (std::int64_t i = at(offsets, bag); i < at(offsets, bag + 1); ++i) {
        const std::int64_t id = at(ids, i);
        if (id >= start(ranks) ? id % ranks == rank : id >= start(rank) && id < start(rank + 1)) {
          at(landed, i) = std::ssize(new_ids);
          at(ranks_of, i) = rank;
          new_ids.push_back(id >= start(ranks) ? id / ranks : id - start(rank));
          positions.push_back(i - at(offsets, bag));
          ++new_lengths.back();
        }
      }
    }
    const std::int64_t count = offsets.back();
    const auto out_lengths = on.blank<int>(ranks * 2 * batch);
    const auto out_ids = on.blank<int>(count);
    const auto weights = on.blank<double>(count);
    const std::array extras = {on.blank<int>(count), on.blank<int>(count), on.blank<int>(count)};
    on.ok(block_bucketize_sparse_features(
        on.exec,
        {ranks,
         on.put(blocks),
         {},
         on.put(uneven ? bounds : longs()),
         on.put(variable ? sizes : longs())},
        {on.put(as<int>(lengths)), on.put(as<int>(ids)), on.put(as<double>(landed))},
        {{out_lengths, out_ids, weights}, extras[0], extras[1], extras[2]},
        on.room(ranks * 2 * batch + 2)));
    CHECK(whole(out_lengths) == new_lengths);
    CHECK(whole(out_ids) == new_ids);
    CHECK(whole(weights) == from_to(0, count));
    CHECK(whole(extras[0]) == positions);
    CHECK(whole(extras[1]) == landed);
    CHECK(whole(extras[2]) == ranks_of);
  }
}

TEST_CASE("blocks may cover all 64-bit ids") {
  ON_EACH_OPS_RIG(on);
  const auto route = [&](const block_sharding& how, std::int64_t id) {
    const auto local = on.blank<std::int64_t>(1);
    const auto rank = on.blank<int>(1);
    on.ok(block_bucketize_sparse_features(
        on.exec, how, {on.put(ints{1}), on.put(longs{id})},
        {.data = {on.blank<int>(how.ranks), local}, .ranks = rank}, on.room()));
    return longs{rank[0], local[0]};
  };
  constexpr std::int64_t half = std::int64_t{1} << 62;
  const auto halves = on.put(longs{half});
  CHECK(route({2, halves}, 5) == longs{0, 5});
  CHECK(route({2, halves}, half + 7) == longs{1, 7});
  CHECK(route({2, halves}, -1) == longs{1, INT64_MAX});
  // Here the rows of all blocks, and then those of one rank, come to 2^64.
  CHECK(route({4, halves}, half + 7) == longs{1, 7});
  CHECK(route({4, halves}, -1) == longs{3, half - 1});
  CHECK(route({2, halves, on.put(ints{8})}, half + 7) == longs{0, half + 7});
  CHECK(route({1, halves, on.put(ints{4})}, -1) == longs{0, -1});
  CHECK(route({2, halves, on.put(ints{8}), on.put(longs{0, half, INT64_MAX})}, half + 7) ==
        longs{1, 7});
  CHECK(route({3, on.put(longs{INT64_MAX})}, INT64_MAX) == longs{1, 0});

  const auto local = on.blank<std::uint64_t>(1);
  const auto lengths = on.blank<int>(4);
  on.ok(block_bucketize_sparse_features(on.exec, {4, halves},
                                        {on.put(ints{1}), on.put(std::vector{~std::uint64_t{0}})},
                                        {.data = {lengths, local}}, on.room()));
  CHECK(lengths[3] == 1);
  CHECK(local[0] == std::uint64_t{half - 1});
}

template <class Output>
constexpr bool takes_only_what_lasts =
    std::is_convertible_v<ints&, Output>&& std::is_convertible_v<std::span<int>, Output> &&
    !std::is_constructible_v<Output, ints> && !std::is_constructible_v<Output, std::array<int, 2>>;
static_assert(takes_only_what_lasts<any_mutable_view> && takes_only_what_lasts<mutable_index_span>);
static_assert(std::is_convertible_v<ints, any_view> && std::is_convertible_v<ints, index_span>);
static_assert(!std::is_constructible_v<std::span<int>, ints>, "the cache's outputs are spans");

TEST_CASE("bad shardings are refused, and write nothing") {
  ON_EACH_OPS_RIG(on);
  const auto lengths = on.blank<int>(4);
  const auto ids = on.blank<int>(3);
  const auto blocks = on.put(ints{5, 5});
  const auto shard = [&](const block_sharding& how, const ints& given = {1, 2}) {
    return block_bucketize_sparse_features(on.exec, how, {on.put(given), on.put(ints(4))},
                                           {{lengths, ids}}, on.room());
  };
  on.refuses(shard({0, blocks}), {"ranks is 0"});
  on.refuses(shard({3, blocks}), {"out.lengths has 4", "expected 6"});
  on.refuses(shard({2, on.put(ints{5, -1})}), {"block_sizes[1] is -1"});
  on.refuses(shard({2, blocks, on.put(ints{2, 5})}), {"total_blocks[1] is 5; expected 4"});
  on.refuses(shard({2, blocks, on.put(ints{0, 2})}), {"total_blocks[0] is 0; expected 2"});
  on.refuses(shard({2, blocks, {}, on.put(ints{0, 1, 2, 0, 3, 2})}), {"bounds[5] is 2"});
  on.refuses(shard({2, blocks, {}, on.put(ints{0, 1, 2})}), {"bounds has 3", "expected 6"});
  on.refuses(shard({2, blocks, {}, {}, on.put(ints{1, 2})}), {"batch_sizes[1] is 2; expected 1"});
  on.refuses(shard({2, blocks, {}, {}, on.put(ints{1, 0})}), {"batch_sizes[1] is 0; expected 1"});
  on.refuses(shard({2, blocks}, {2, 2}), {"out has 3 rows", "at least 4"});
  on.refuses(shard({2, blocks}, {2, 3}), {"values has 4 rows"});
  CHECK(whole(lengths) == longs(4, -77));
  CHECK(whole(ids) == longs(3, -77));
}

TEST_CASE("batched requests are reordered by feature") {
  ON_EACH_OPS_RIG(on);
  const bool broadcast = GENERATE(false, true);
  const std::int64_t padding = GENERATE(0, 2);
  dice random(10);
  for (const std::int64_t requests : longs{0, 4, many / 100}) {
    constexpr std::int64_t features = 3;
    const longs before = offsets_of(draw(random, requests, 0, 40));
    const std::int64_t ads = before.back();
    const longs lengths = draw_lengths(random, features * (broadcast ? requests : ads));
    const longs offsets = offsets_of(lengths);
    longs new_lengths;
    longs new_ids;
    for (std::int64_t f = 0; f < features; ++f) {
      for (std::int64_t r = 0; r < requests; ++r) {
        for (std::int64_t count = at(before, r + 1) - at(before, r), ad = 0; ad < count; ++ad) {
          const std::int64_t bag =
              broadcast ? r * features + f : at(before, r) * features + f * count + ad;
          new_lengths.push_back(at(lengths, bag));
          std::ranges::copy(from_to(at(offsets, bag), at(offsets, bag + 1)),
                            std::back_inserter(new_ids));
        }
      }
      new_lengths.resize(static_cast<std::size_t>((f + 1) * (ads + padding)));
    }
    const batched_ads batch{on.put(as<int>(before)), ads, features, broadcast, ads + padding};
    const auto out_lengths = on.blank<int>(std::ssize(new_lengths));
    on.ok(reorder_batched_ad_lengths(on.exec, batch, on.put(as<int>(lengths)), out_lengths,
                                     on.room()));
    CHECK(whole(out_lengths) == new_lengths);
    const auto out_ids = on.blank<std::int64_t>(std::ssize(new_ids));
    on.ok(reorder_batched_ad_indices(on.exec, batch, on.put(offsets),
                                     on.put(from_to(0, offsets.back())),
                                     on.put(offsets_of(new_lengths)), out_ids, on.room()));
    CHECK(whole(out_ids) == new_ids);
  }
}

TEST_CASE("requests that do not fit their offsets are refused") {
  ON_EACH_OPS_RIG(on);
  const auto out = on.blank<int>(3);
  const auto ids = on.put(ints{7, 8});
  const auto one_bag = on.put(ints{0, 2});
  const batched_ads twice{one_bag, 2, 1, true};
  on.fails(reorder_batched_ad_lengths(on.exec, {one_bag, 3, 1}, on.put(ints(3)), out, on.room()),
           errc::bad_offsets, {"batch_offsets[1] is 2; expected 3"});
  on.refuses(reorder_batched_ad_lengths(on.exec, {one_bag, 2, 1, false, 1}, ids, out, on.room()),
             {"max_batch is 1"});
  on.fails(reorder_batched_ad_indices(on.exec, twice, one_bag, ids, on.put(ints{0, 2, 3}), out,
                                      on.room()),
           errc::bad_offsets, {"out_offsets[2] is 3; expected 4"});
  on.refuses(reorder_batched_ad_indices(on.exec, twice, one_bag, ids, on.put(ints{0, 2, 4}), out,
                                        on.room()),
             {"out has 3 rows"});
  CHECK(whole(out) == longs(3, -77));
}

TEST_CASE("strings hash to the ids that the xxHash library gives") {
  ON_EACH_OPS_RIG(on);
  const std::vector<std::pair<int, std::uint64_t>> known{
      {0, 0xEF46DB3751D8E999U},  {1, 0x0249AC40CBC8F63EU},  {3, 0xE6A3234907D3C978U},
      {4, 0xD0A457A7A64C19D6U},  {7, 0x2FD813D0275507BEU},  {8, 0xE33E0C9CFC5715DDU},
      {15, 0xFFA14ACA5E646EA4U}, {31, 0x4D3F27429E380323U}, {32, 0xC6DC7DDEF5BBE39DU},
      {33, 0x06C833D7D37BF682U}, {63, 0xB4E21154E7725D41U}, {64, 0xB48957DD39C25981U},
      {111, 0x2A7E432CE9651E60U}};
  std::vector<char> bytes;
  longs ends{0};
  std::vector<std::uint64_t> expected;
  for (const auto& [size, hash] : known) {
    for (int i = 0; i < size; ++i) {
      bytes.push_back(static_cast<char>(7 * i + 200));
    }
    ends.push_back(std::ssize(bytes));
    expected.push_back(hash);
  }
  const std::string_view text(on.put(bytes).data(), bytes.size());
  const auto out = on.put(std::vector<std::uint64_t>(known.size()));
  on.ok(hash_strings(on.exec, text, on.put(ends), out, on.room()));
  CHECK(copy_of(out) == expected);

  on.fails(hash_strings(on.exec, text.substr(0, 4), on.put(ints{0, 2, 5}), out.first(2), on.room()),
           errc::bad_offsets, {"offsets[2] is 5"});
  CHECK(copy_of(out) == expected);
  on.refuses(hash_strings(on.exec, text, on.put(ints{0, 1}), on.blank<int>(1), on.room()),
             {"32 bits"});
  on.refuses(hash_strings(on.exec, text, on.put(ints{0, 1}), out, on.room()), {"offsets"});
}

}  // namespace
}  // namespace rowpool::test
