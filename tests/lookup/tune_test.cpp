#include <algorithm>
#include <array>
#include <set>

#include <rowpool/live.hpp>
#include <rowpool/lookup/detail/style_timing.hpp>
#include <rowpool/lookup/detail/tuning_traffic.hpp>

#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("a tuned plan gives the same results, and says what it chose") {
  const cpu::executor exec;
  const plan given = make_plan(exec, {tens()}, {{0}, {0, pooling::mean}}).value();
  const bool sequence = GENERATE(false, true);
  // Neither a bad index nor batches that differ keep a sample from being typical.
  const ints ids{1, 3, 99, 4};
  const std::array sample{feature_bags{.indices = ids, .length = 1},
                          feature_bags{.indices = ids, .length = 2, .broadcast = true}};
  const plan tuned = tune(exec, given, sample, {sequence}).value();
  check_mentions(tuned.describe(), {"feature 1: table 0", "prefetch", "(tuned: "});
  CHECK(given.describe().find("tuned") == std::string::npos);
  CHECK(pooled(exec, tuned, bags{named(ints{1, 2, 4}), named(ints{0, 1, 3})}, 1) ==
        floats{10, 11, 12, 13, 30, 31, 32, 33});
}

TEST_CASE("a plan says how it prefetches") {
  const floats row(32);
  const auto described = [&](std::int64_t rows) {
    return make_plan(cpu::executor(), {table_view(row.data(), rows, 32, {})}).value().describe();
  };
  check_mentions(described(100), {"no prefetch"});
  check_mentions(described(10'000'000), {"prefetch 64 rows ahead\n"});
}

TEST_CASE("the tuned plan of a live plan follows its updates") {
  const cpu::executor exec;
  table rows = quantize(tens(), row_format::fp32).value();
  const live_plan live = make_live_plan(exec, {rows.mutable_view()}).value();
  const ints ids{3};
  const std::array input{feature_bags{.indices = ids, .length = 1}};
  const plan tuned = tune(exec, live.plan(), input).value();
  const floats fresh(4, 7);
  require_ok(live.update(exec, {{0, ids, view(fresh.data(), 1, 4)}}));
  CHECK(pooled(exec, tuned, input, 1) == fresh);
}

TEST_CASE("tuning refuses a sample that says nothing, or that does not suit the plan") {
  const cpu::executor exec;
  const plan given = make_plan(exec, {tens()}, {{}, {}}).value();
  const ints ids{1, 2};
  check_invalid(tune(exec, given, bags{ids, named(ints{0, 0, 0})}).status(), {"no indices"});
  check_invalid(tune(exec, given, bags{ids, named(ints{0, 2})}).status(),
                {"sample", "multiple of the 2 features"});
  check_invalid(tune(exec, plan(), bags{}).status(), {"plan"});
}

TEST_CASE("another style is chosen only if it is clearly faster") {
  using detail::prefetch_style;
  const auto choice = [](const std::vector<double>& further) {
    detail::style_times times;
    times.fill(std::vector(further.size(), 1.0));
    times[static_cast<std::size_t>(prefetch_style::further)] = further;
    return detail::fastest_style(times);
  };
  CHECK(choice({0.9, 0.9, 5, 0.9, 0.9, 0.9}) == prefetch_style::further);
  CHECK(choice({0.99, 0.99, 0.99, 0.99, 0.99, 0.99}) == prefetch_style::standard);
  CHECK(choice({0.9, 1.2, 0.9, 1.2, 0.9, 1.2, 0.9}) == prefetch_style::standard);
  CHECK(choice({0.5, 0.5}) == prefetch_style::standard);
  CHECK(choice({}) == prefetch_style::standard);
}

TEST_CASE("tuning keeps a sample's hot ids, draws the others again, and bounds its size") {
  const floats row(4);
  const plan given = make_plan(cpu::executor(), {table_view(row.data(), 1 << 30, 4, {})}).value();
  const auto traffic_of = [&](const longs& ids, std::int64_t length) {
    const std::array each{feature_bags{.indices = ids, .length = length}};
    const request sample = each;
    return detail::tuning_traffic({detail::lookup_kind::sequence,
                                   detail::internals::state_of(given).get(),
                                   &sample,
                                   nullptr,
                                   {},
                                   {}},
                                  false);
  };
  detail::tuning_traffic traffic = traffic_of({7, 8, 7, pruned}, 2);
  CHECK(traffic.samples() == 2);
  std::set<std::int64_t> drawn;
  for (int call = 0; call < 3; ++call) {
    const longs ids = values_of(traffic.next().feature(0).indices);
    CHECK(longs{ids[0], ids[2], ids[3]} == longs{7, 7, pruned});
    drawn.insert(ids[1]);
  }
  CHECK(drawn.size() == 3);
  const longs many(400'000, 5);
  CHECK(traffic_of(many, 10).indices() < 150'000);
  CHECK(traffic_of(many, 400'000).indices() < 150'000);
}

}  // namespace
}  // namespace rowpool::test
