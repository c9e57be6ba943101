#include <cmath>
#include <map>
#include <set>

#include <rowpool/workload.hpp>

#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

using namespace workload;

io::stored_request first_of(const data_config& config, const generator_options& options = {}) {
  return generator::make(config, options).value().next().value();
}

longs ids_of(const io::stored_request& request) { return values_of(request.view().indices); }

longs lengths_of(const io::stored_request& request) {
  longs lengths = values_of(request.view().offsets);
  std::adjacent_difference(lengths.begin(), lengths.end(), lengths.begin());
  return {lengths.begin() + 1, lengths.end()};
}

template <class Number>
std::pair<double, double> mean_and_deviation(const std::vector<Number>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  return {mean,
          std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count -
                    mean * mean)};
}

data_config one_table(std::int64_t rows, std::int64_t ids, id_distribution how) {
  return {.rows = rows, .batch = {.size = ids}, .ids = std::move(how), .bags = {.length = 1}};
}

double distinct(const longs& ids) {
  return static_cast<double>(std::set(ids.begin(), ids.end()).size());
}

TEST_CASE("a seed gives the same requests on every platform") {
  const data_config config{
      2, 1'000'000, 16, true, true, {2, 1, spread::normal, 2}, {{0.2}, 2, 0.9}, {2, 1}};
  generator source = generator::make(config, {.seed = 7}).value();
  const io::stored_request request = source.next().value();
  CHECK(longs{source.tables()[0].width, source.tables()[1].width} == longs{20, 16});
  CHECK(request.batch_sizes == longs{1, 1, 2, 1});
  CHECK(lengths_of(request) == longs{1, 2, 1, 0, 2});
  CHECK(ids_of(request) == longs{815270, 263346, 754872, 320417, 415355, 381764});
  CHECK(std::bit_cast<std::uint32_t>(request.weights.at(0)) == 0xBF02'1A89U);
  CHECK(ids_of(source.next().value()) != ids_of(request));
  CHECK(ids_of(first_of(config, {.seed = 8})) != ids_of(request));
}

TEST_CASE("requests do not depend on the threads that draw them") {
  data_config config = one_table(1 << 20, 150'000, {.zipf_s = 1.05});
  config.weighted = true;
  cpu::thread_pool pool(3);
  const io::stored_request threaded = first_of(config, {.threads = &pool});
  const io::stored_request alone = first_of(config);
  CHECK((threaded.indices == alone.indices && threaded.weights == alone.weights));
  const auto [mean, deviation] = mean_and_deviation(alone.weights);
  CHECK(std::abs(mean) + std::abs(deviation - 1) < 0.02);
}

TEST_CASE("ranks have the shares of the hitters and of the tail") {
  const double s = GENERATE(1e-9, 0.5, 1.0, 1.7);
  constexpr std::int64_t rows = 100'000;
  constexpr std::int64_t count = 200'000;
  // Ranks are counted in bins that double.
  std::map<int, double> expected{{0, 0.2}, {1, 0.1}};
  std::map<int, double> found;
  const auto bin = [](std::int64_t rank) {
    return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(rank)));
  };
  double tail = 0;
  for (std::int64_t rank = 2; rank < rows; ++rank) {
    tail += std::pow(static_cast<double>(rank) + 3, -s);
  }
  for (std::int64_t rank = 2; rank < rows; ++rank) {
    expected[bin(rank)] += 0.7 * std::pow(static_cast<double>(rank) + 3, -s) / tail;
  }
  const longs ids =
      ids_of(first_of(one_table(rows, count, {{0.2, 0.1}, 3, s}), {.fbgemm_order = true}));
  for (const std::int64_t id : ids) {
    ++found[bin(id)];
  }
  CHECK(std::ranges::max(ids) < rows);
  for (const auto& [which, share] : expected) {
    CHECK(std::abs(found[which] - share * count) <= 1 + 4.5 * std::sqrt(share * count));
  }
}

TEST_CASE("hot rows are scattered, and every row can come") {
  const longs hot = ids_of(first_of(one_table(1'000'000, 1000, {{0.25, 0.25, 0.25, 0.25}})));
  const std::set rows(hot.begin(), hot.end());
  REQUIRE(rows.size() == 4);
  CHECK(std::ranges::adjacent_find(
            rows, [](std::int64_t a, std::int64_t b) { return b - a < 64; }) == rows.end());
  for (const std::int64_t count : {1, 2, 3, 100, 129}) {
    const longs all = ids_of(first_of(one_table(count, 4000, {})));
    CHECK(longs{std::llround(distinct(all)), std::ranges::max(all)} == longs{count, count - 1});
  }
  CHECK(std::ranges::max(ids_of(first_of(one_table(std::int64_t{1} << 50, 99, {})))) >
        std::int64_t{1} << 48);
}

TEST_CASE("reuse keeps that share of the positions") {
  generator source = generator::make(one_table(1 << 30, 10'000, {}), {.reuse = 0.3}).value();
  const longs first = ids_of(source.next().value());
  const longs second = ids_of(source.next().value());
  CHECK(std::abs(std::inner_product(first.begin(), first.end(), second.begin(), 0, std::plus{},
                                    std::equal_to{}) -
                 3000) < 200);
}

TEST_CASE("lengths and batches follow their distributions") {
  const auto lengths = [](bag_shape bags) {
    return lengths_of(first_of({.batch = {.size = 20'000}, .bags = std::move(bags)}));
  };
  const longs uniform = lengths({3, 6, spread::uniform});
  CHECK(longs{std::ranges::min(uniform), std::ranges::max(uniform)} == longs{3, 6});
  // FBGEMM cuts a normal draw toward zero.
  const auto [mean, deviation] = mean_and_deviation(lengths({30, 4}));
  CHECK(std::abs(mean - 29.5) + std::abs(deviation - 4) < 0.2);
  CHECK(mean_and_deviation(lengths({.feature_lengths = {0.25}})).first == 0.25);
  const auto [own_mean, own_deviation] =
      mean_and_deviation(lengths({.feature_lengths = {8.5}, .feature_sigmas = {5}}));
  CHECK(std::abs(own_mean - 8.5) + std::abs(own_deviation - 5) < 0.2);

  const io::stored_request variable =
      first_of({.features = 2, .batch = {.ranks = 2, .feature_sizes = {5, 1}}});
  CHECK(variable.batch_sizes == longs{3, 2, 1, 0});
  CHECK(lengths_of(variable) == longs(6, 20));
}

TEST_CASE("a config that cannot be drawn is refused") {
  const auto refusal = [](const data_config& config, const generator_options& options = {}) {
    return generator::make(config, options).status();
  };
  check_error(refusal({.features = 1'000'000'000'000}), errc::out_of_memory, {"would take", "GB"});
  check_error(refusal({.batch = {.size = 1'000'000}}, {.memory_limit = 1'000'000}),
              errc::out_of_memory, {"96.0 MB", "1.0 MB"});
  check_invalid(refusal({.batch = {.sigma = 3}}), {"vbe_num_ranks"});
  check_invalid(refusal({.bags = {9, 3, spread::uniform}}), {"sigma_L is 3"});
  check_invalid(
      refusal({.rows = std::int64_t{1} << 32, .ids = {.index_type = integer_type::int32}}),
      {"index_dtype"});
  check_invalid(refusal({.rows = 0}), {"no rows"});
  check_invalid(refusal({}, {.reuse = 2}), {"reuse is 2"});
}

TEST_CASE("an estimate finds the distribution that made the ids") {
  const double s = GENERATE(0.6, 1.05);
  const data_config made = one_table(200'000, 100'000, {{0.1, 0.05}, 4, s});
  const longs ids = ids_of(first_of(made));
  const id_estimate known = estimate_ids(ids, made.rows).value();
  CHECK(longs{known.rows, known.count, known.largest} ==
        longs{made.rows, 100'000, std::ranges::max(ids)});
  CHECK(std::abs(known.ids.heavy_hitters.at(0) - 0.1) < 0.005);
  CHECK(std::abs(known.ids.zipf_s - s) < 0.05);

  // Rows numbered by first appearance say nothing of the table's size.
  std::map<std::int64_t, std::int64_t> numbers;
  longs renumbered;
  for (const std::int64_t id : ids) {
    renumbered.push_back(numbers.try_emplace(id, std::ssize(numbers)).first->second);
  }
  for (const id_estimate& each : {known, estimate_ids(renumbered).value()}) {
    const longs replayed = ids_of(first_of(one_table(each.rows, 100'000, each.ids), {.seed = 2}));
    CHECK(std::abs(distinct(replayed) / distinct(ids) - 1) < 0.02);
  }
}

TEST_CASE("an estimate takes any ids") {
  constexpr std::int64_t far = std::int64_t{1} << 62;
  const id_estimate sparse = estimate_ids(longs{far, pruned, far, 7, far}).value();
  CHECK(longs{sparse.count, sparse.distinct, sparse.largest} == longs{4, 2, far});
  CHECK(sparse.ids.heavy_hitters == std::vector{0.75, 0.25});
  CHECK(estimate_ids(longs{}).value().count == 0);
  CHECK(estimate_ids(ints{1, 9}, 5).value().count == 1);
  check_invalid(estimate_ids(ints{1}, -2).status(), {"rows is -2"});
}

TEST_CASE("a request's estimate has each feature's batch and bags") {
  io::stored_request request{ints{1, 1, 2, 0}, ints{0, 3, 4, 4}, floats(4),
                             {1, 0},           {1, 1, 0, 1},     2};
  const std::vector<table_shape> tables{{9, 8}, {5, 16}};
  const data_config config = estimate_config(request, tables).value();
  CHECK(config.weighted);
  CHECK(config.tables == tables);
  CHECK(config.feature_rows == longs{5, 9});
  CHECK(config.batch.feature_sizes == longs{2, 1});
  CHECK(config.bags.feature_lengths == std::vector{2.0, 0.0});
  CHECK(ids_of(first_of(parse_data_config(to_json(config).value()).value())).size() == 4);
  request.offsets = ints{0, 3, 2, 4};
  check_error(estimate_config(request, tables).status(), errc::bad_offsets, {"offset 2 is 2"});
}

}  // namespace
}  // namespace rowpool::test
