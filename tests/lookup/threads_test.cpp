#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <numeric>
#include <thread>
#include <tuple>

#include "tests/support/scenario.hpp"
#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

/// An engine's own scheduler, which runs the tasks backwards and tells `after` of each.
class backwards final : public cpu::scheduler {
 public:
  explicit backwards(int threads) : threads_(threads) {}
  [[nodiscard]] int concurrency() const override { return threads_; }
  void run(int tasks, cpu::task_ref work) override {
    for (int task = tasks; task-- > 0; ++tasks_run) {
      work(task);
      after();
    }
  }

  int tasks_run = 0;
  std::function<void()> after = [] {};

 private:
  int threads_;
};

TEST_CASE("results have the same bits with any scheduler") {
  cpu::thread_pool pool(3);
  backwards many(64);
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    scenario model(seed, 600);
    const run_options how = model.random_options();
    const outcome alone = model.run(cpu::executor(), how);
    REQUIRE((model.run(cpu::executor(pool), how) == alone));
    REQUIRE((model.run(cpu::executor(many), how) == alone));
  }
  CHECK(many.tasks_run > 300);
}

TEST_CASE("a small request stays on the calling thread") {
  backwards many(64);
  const cpu::executor exec(many);
  CHECK(pooled(exec, make_plan(exec, {tens()}).value(),
               bags{named(ints(500, 1)), named(ints{0, 500})}, 1)[0] == 5000);
  CHECK(many.tasks_run == 0);
}

TEST_CASE("tasks are balanced by indices rather than by bags") {
  // The first tenth of the bags holds nearly all of the indices.
  ints offsets{0};
  for (int bag = 0; bag < 4000; ++bag) {
    offsets.push_back(offsets.back() + (bag < 400 ? 1000 : 1));
  }
  const ints indices(static_cast<std::size_t>(offsets.back()), 1);
  floats out(4 * 4000);
  std::vector<float> done;
  backwards two(2);
  two.after = [&] {
    done.push_back(std::accumulate(out.begin(), out.end(), 0.0F) / (10 + 11 + 12 + 13));
  };
  const cpu::executor exec(two);
  require_ok(pooled_lookup(exec, make_plan(exec, {tens()}).value(), bags{indices, offsets},
                           view(out.data(), 4000, 4)));
  REQUIRE(done.size() > 1);
  std::adjacent_difference(done.begin(), done.end(), done.begin());
  CHECK(std::ranges::max(done) < 1.15F * std::ranges::min(done));
}

TEST_CASE("faults and disordered offsets give the same outcome with any scheduler") {
  dice random(6);
  constexpr std::int64_t batch = 3000;
  ints indices(100'000);
  std::ranges::generate(indices, [&] {
    return static_cast<std::int32_t>(random.one_in(5000) ? 5 : random.between(0, 4));
  });
  ints offsets(2 * batch + 1);
  for (std::size_t bag = 0; bag < offsets.size(); ++bag) {
    offsets[bag] = static_cast<std::int32_t>(bag > 500 && random.one_in(100)
                                                 ? random.between(-9, 110'000)
                                                 : 16 * static_cast<std::int64_t>(bag));
  }
  const plan run = make_plan(cpu::executor(), {tens()}, {{}, {}}).value();
  const auto attempt = [&](const cpu::executor& exec) {
    longs counts(2);
    floats out = pooled(exec, run, bags{indices, offsets}, batch,
                        {.bounds = bounds_policy::skip, .fault_counts = counts});
    floats spoiled = out;
    return std::tuple(
        out, counts,
        pooled_lookup(exec, run, bags{indices, offsets}, view(spoiled.data(), batch, 8)).message());
  };
  cpu::thread_pool pool(4);
  backwards many(64);
  const auto alone = attempt(cpu::executor());
  CHECK_FALSE(std::get<2>(alone).empty());
  CHECK((attempt(cpu::executor(pool)) == alone));
  CHECK((attempt(cpu::executor(many)) == alone));
  CHECK(many.tasks_run > 0);
}

TEST_CASE("quantizing in tasks gives the same bytes, and names the same row") {
  cpu::thread_pool pool(3);
  floats values = dice(7).reals(20'000 * 64);
  const auto source = view(values.data(), 20'000, 64);
  const table alone = quantize(source, row_format::int4).value();
  const table shared = quantize(cpu::executor(pool), source, {row_format::int4}).value();
  CHECK((contents_of(alone.view()) == contents_of(shared.view())));
  source(19'999, 0) = source(7001, 63) = nan;
  check_error(quantize(cpu::executor(pool), source, {row_format::int4}).status(),
              errc::not_representable, {"row 7001 "});
}

TEST_CASE("many callers share one pool and one plan") {
  cpu::thread_pool pool(3);
  const cpu::executor exec(pool);
  const plan run = make_plan(exec, {tens()}).value();
  std::atomic<int> right{0};
  std::vector<std::thread> callers;
  callers.reserve(5);
  for (int row = 0; row < 5; ++row) {
    callers.emplace_back([&, row] {
      const ints indices(40'000, row);
      for (int call = 0; call < 40; ++call) {
        floats out(4 * 4000, nan);
        const status done =
            pooled_lookup(exec, run, std::array{feature_bags{.indices = indices, .length = 10}},
                          view(out.data(), 4000, 4));
        right += done && std::ranges::count(out, static_cast<float>(100 * row)) == 4000 ? 1 : 0;
      }
    });
  }
  std::ranges::for_each(callers, &std::thread::join);
  CHECK(right == 200);
}

TEST_CASE("the pool runs tasks at once, wakes from sleep, and may be called from its own tasks") {
  cpu::thread_pool pool(3);
  REQUIRE(pool.concurrency() == 3);
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  std::atomic<int> arrived{0};
  std::atomic<int> inner_tasks{0};
  const auto inner = [&](int /*task*/) { ++inner_tasks; };
  const auto meet = [&](int /*task*/) {
    for (++arrived; arrived < 3;) {
      std::this_thread::yield();
    }
    pool.run(10, cpu::task_ref(&inner));
  };
  pool.run(3, cpu::task_ref(&meet));
  CHECK(inner_tasks == 30);
}

TEST_CASE("a large broadcast is split over the threads, and a small one is not") {
  const ints ids{1, 3};
  const std::array input{feature_bags{.indices = ids, .length = 2, .broadcast = true}};
  backwards many(64);
  const plan run = make_plan(cpu::executor(), {tens()}).value();
  CHECK(pooled(cpu::executor(many), run, input, 500).back() == 46);
  CHECK(many.tasks_run == 0);

  constexpr std::int64_t batch = 200'003;
  floats expected;
  for (std::int64_t sample = 0; sample < batch; ++sample) {
    expected.insert(expected.end(), {40, 42, 44, 46});
  }
  CHECK((pooled(cpu::executor(many), run, input, batch) == expected));
  CHECK(many.tasks_run > 1);
  cpu::thread_pool pool(3);
  CHECK((pooled(cpu::executor(pool), run, input, batch) == expected));
}

}  // namespace
}  // namespace rowpool::test
