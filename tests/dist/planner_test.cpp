#include <set>

#include <rowpool/dist/planner.hpp>

#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

using dist::partition;
using shards = std::vector<dist::shard>;

dist::model model_of(std::vector<dist::table_spec> tables) {
  for (dist::table_spec& each : tables) {
    each.name = detail::concat("t", &each - tables.data());
  }
  const std::size_t count = tables.size();
  return {std::move(tables), detail::one_feature_each(count)};
}

template <class Measure>
std::vector<double> by_rank(const shards& all, int ranks, const Measure& measure) {
  std::vector<double> sums(static_cast<std::size_t>(ranks));
  for (const dist::shard& each : all) {
    sums.at(static_cast<std::size_t>(each.rank)) += measure(each);
  }
  return sums;
}

TEST_CASE("the planner balances lookups, and divides only a table that is too busy") {
  std::vector<dist::table_spec> tables;
  for (const double lookups : {100, 27, 12, 10, 9, 8, 7, 6, 6, 5, 3, 3, 3, 2, 2, 1, 1, 1, 1, 1}) {
    tables.push_back({.rows = 1000, .width = 128, .lookups = lookups});
  }
  const dist::model whole = model_of(tables);
  for (const int ranks : {2, 4}) {
    const shards all = dist::plan_shards(whole, {.ranks = ranks}).value();
    CHECK(std::ranges::count(all, 0, &dist::shard::table) == ranks / 2);
    CHECK(std::ssize(all) == 19 + ranks / 2);
    const auto lookups = by_rank(all, ranks, [&](const dist::shard& each) {
      return tables.data()[each.table].lookups * static_cast<double>(each.rows) / 1000;
    });
    CHECK(std::ranges::max(lookups) < 1.3 * 208 / ranks);
  }
}

TEST_CASE("the planner balances bytes where lookups are alike") {
  const dist::model whole = model_of({{.rows = 900, .width = 8},
                                      {.rows = 900, .width = 8},
                                      {.rows = 10, .width = 8},
                                      {.rows = 10, .width = 8}});
  const auto rows = by_rank(dist::plan_shards(whole, {.ranks = 2}).value(), 2,
                            [](const dist::shard& each) { return static_cast<double>(each.rows); });
  CHECK(rows == std::vector<double>{910, 910});
}

TEST_CASE("the planner divides a table as it is told to") {
  const dist::model whole =
      model_of({{.rows = 5, .width = 1, .partition = partition::row_wise},
                {.rows = 5, .width = 7, .partition = partition::column_wise},
                {.rows = 5, .width = 1, .lookups = 1e6, .partition = partition::table_wise}});
  shards all = dist::plan_shards(whole, {.ranks = 3}).value();
  CHECK(std::set{all[0].rank, all[1].rank, all[2].rank}.size() == 3);
  for (dist::shard& each : all) {
    each.rank = 0;
  }
  CHECK(all == shards{{0, 0, 0, 2, 0, 1},
                      {0, 0, 2, 2, 0, 1},
                      {0, 0, 4, 1, 0, 1},
                      {1, 0, 0, 5, 0, 4},
                      {1, 0, 0, 5, 4, 3},
                      {2, 0, 0, 5, 0, 1}});
}

TEST_CASE("any model that has room is placed under the cap, with its optimizer's state") {
  for (std::uint64_t seed = 0; seed < seeds_of(300); ++seed) {
    CAPTURE(seed);
    dice random(seed);
    const auto ranks = static_cast<int>(random.between(1, 9));
    std::vector<dist::table_spec> tables(static_cast<std::size_t>(random.between(1, 12)));
    std::int64_t bytes = 0;
    for (dist::table_spec& each : tables) {
      each = {.rows = random.between(0, 5000),
              .width = random.between(1, 64),
              .lookups = static_cast<double>(random.between(0, 50))};
      bytes += each.rows * each.width * 8;
    }
    const std::int64_t cap = bytes / ranks + 64 * 8 + 1;
    const shards all = dist::plan_shards(model_of(tables), {ranks, cap, adagrad::state}).value();
    const auto held = by_rank(all, ranks, [](const dist::shard& each) {
      return static_cast<double>(each.rows * each.columns * 8);
    });
    CHECK(std::ranges::max(held) <= static_cast<double>(cap));
    CHECK(std::accumulate(held.begin(), held.end(), 0.0) == static_cast<double>(bytes));
  }
}

TEST_CASE("the planner divides columns only for room, and never under state for whole rows") {
  dist::model whole = model_of({{.rows = 100, .width = 8}});
  whole.features[0].pooling = pooling::max;
  CHECK(dist::plan_shards(whole, {2}).value().size() == 1);
  CHECK(dist::plan_shards(whole, {2, 4000, adagrad::state}).value().size() == 2);
  check_error(dist::plan_shards(whole, {2, 3000, rowwise_adagrad::state}).status(),
              errc::out_of_memory, {"table 't0' does not fit"});
}

/// A planner that searched all earlier shards for each new one would take hours.
TEST_CASE("the planner takes many tables and many ranks") {
  for (const auto& [tables, ranks] :
       {std::pair(400, 64), std::pair(2, 100'000), std::pair(100'000, 2)}) {
    const dist::model whole = model_of(std::vector(
        static_cast<std::size_t>(tables),
        dist::table_spec{.rows = 1'000'000, .width = 8, .partition = partition::row_wise}));
    const auto held = by_rank(dist::plan_shards(whole, {ranks}).value(), ranks,
                              [](const dist::shard&) { return 1; });
    CHECK(std::ranges::count(held, tables) == ranks);
  }
}

TEST_CASE("the planner says what does not fit") {
  dist::model whole = model_of({{.rows = 10, .width = 8}, {.rows = 100, .width = 8}});
  check_error(dist::plan_shards(whole, {2, 1600}).status(), errc::out_of_memory,
              {"does not fit", "needs 3520 bytes", "2 ranks of 1600"});
  whole.features[1].pooling = pooling::max;
  CHECK(dist::plan_shards(whole, {2, 2000}).value().back().columns == 4);
  whole.tables[1].partition = partition::table_wise;
  check_error(dist::plan_shards(whole, {2, 2000}).status(), errc::out_of_memory,
              {"table 't1'", "3200 bytes"});
  whole.tables[1].in_store = true;
  require_ok(dist::plan_shards(whole, {2, 320}).status());

  check_invalid(dist::plan_shards(whole, {0}).status(), {"0 ranks"});
  check_invalid(dist::plan_shards(whole, {2, -1}).status(), {"bytes_a_rank is -1"});
  whole.tables[1].partition = partition::row_wise;
  check_invalid(dist::plan_shards(whole, {2}).status(), {"maximum"});
  whole.tables[0].lookups = nan;
  check_invalid(dist::plan_shards(whole, {2}).status(), {"'t0'", "lookups"});
}

TEST_CASE("column shards of a block format are whole blocks, with their own scales") {
  for (const row_layout& layout : all_layouts()) {
    const std::int64_t block = width_for(layout, 16);
    const table whole = encoded(dice(1).reals(6 * 3 * block), 3 * block, layout);
    const floats all = decoded(whole.view());
    const floats part =
        decoded(dist::view_shard(whole.view(), {0, 0, 2, 1, block, 2 * block}).value());
    CHECK(part == floats(all.begin() + 7 * block, all.begin() + 9 * block));
  }
  const table rows = table::zeros(2, 96, {row_format::q4_0}).value();
  check_invalid(dist::view_shard(rows.view(), {0, 0, 0, 2, 16, 32}).status(), {"cut a block"});
  dist::model whole;
  whole.tables.push_back({.name = "t",
                          .rows = 2,
                          .width = 96,
                          .layout = {row_format::q4_0},
                          .partition = dist::partition::column_wise});
  whole.features.emplace_back();
  const auto parts = dist::plan_shards(whole, {2}).value();
  REQUIRE(parts.size() == 2);
  CHECK(parts[0].columns % 32 == 0);
}

TEST_CASE("a shard of a whole table is viewed in place, in every layout") {
  const floats values = dice(1).reals(6 * 13);
  for (const row_layout& layout : any_width_layouts()) {
    const table whole = quantize(view(values.data(), 6, 13), layout).value();
    const floats all = decoded(whole.view());
    const floats part = decoded(dist::view_shard(whole.view(), {0, 0, 2, 3, 4, 7}).value());
    REQUIRE(part.size() == 21);
    for (std::size_t i = 0; i < part.size(); ++i) {
      // Rows of other widths have other kernels, of which only some fuse the scale and the bias.
      CHECK(std::abs(part[i] - all[(2 + i / 7) * 13 + 4 + i % 7]) <= 0x1p-23F);
    }
  }
  const table codes = quantize(tens(), row_format::int4).value();
  check_invalid(dist::view_shard(codes.view(), {0, 0, 0, 5, 1, 2}).status(), {"inside a byte"});
  check_invalid(dist::view_shard(tens(), {0, 0, 3, 3, 0, 4}).status(), {"within", "5 x 4"});
  const longs kept{4, -1};
  const table_view pruned_rows = tens().with_remap(remap_by_array(kept));
  check_invalid(dist::view_shard(pruned_rows, {0, 0, 1, 1, 0, 4}).status(), {"remapped"});
  const table_view part = dist::view_shard(pruned_rows, {0, 0, 0, 2, 2, 2}).value();
  const plan run = make_plan(default_executor(), {part}).value();
  const ints ids{0, 1};
  const ints offsets{0, 1, 2};
  const floats all = decoded(tens());
  CHECK(pooled(default_executor(), run, bags{ids, offsets}, 2) == floats{all[18], all[19], 0, 0});
}

}  // namespace
}  // namespace rowpool::test
