// Lookups on the threads of a pool that is not Rowpool's.

#include <condition_variable>
#include <deque>
#include <latch>
#include <thread>

#include <rowpool/borrowed_pool.hpp>
#include <rowpool/live.hpp>

#include "tests/support/tables.hpp"
#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

/// The plainest kind: one queue, and workers that never help while they wait.
class engine_pool {
 public:
  explicit engine_pool(int threads) {
    for (int i = 0; i < threads; ++i) {
      workers_.emplace_back([this](const std::stop_token& stop) {
        for (std::unique_lock lock(mutex_);
             arrived_.wait(lock, stop, [this] { return !queue_.empty(); }); lock.lock()) {
          const std::function<void()> job = std::move(queue_.front());
          queue_.pop_front();
          lock.unlock();
          job();
        }
      });
    }
  }

  void submit(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    queue_.push_back(std::move(job));
    arrived_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<std::function<void()>> queue_;
  std::vector<std::jthread> workers_;
};

struct large_lookup {
  static constexpr std::int64_t batch = 512;

  large_lookup() {
    dice random(1);
    std::ranges::generate(ids, [&] { return random.between(0, 999); });
  }

  [[nodiscard]] floats on(const cpu::executor& exec, const lookup_options& options = {}) const {
    floats out(batch * 64);
    pooled_lookup(exec, run, std::array{feature_bags{.indices = ids, .length = 20}},
                  view(out.data(), batch, 64), options)
        .throw_if_error();
    return out;
  }

  floats values = dice(2).reals(64'000);
  longs ids = longs(20 * batch);
  plan run = make_plan(cpu::executor(), {view(values.data(), 1000, 64)}).value();
};

TEST_CASE_METHOD(large_lookup,
                 "every worker of a foreign pool can split a lookup over that pool at once") {
  const int workers = GENERATE(1, 3);
  const floats expected = on({});
  std::array<feature_counters, 1> counters;
  std::atomic<int> wrong = 0;
  std::latch all_busy(workers);
  std::latch all_done(workers);
  cpu::thread_pool own(2);
  engine_pool pool(workers);
  cpu::borrowed_pool borrowed(
      4, [&](std::function<void()> helper) { pool.submit(std::move(helper)); });
  for (int i = 0; i < workers; ++i) {
    pool.submit([&] {
      all_busy.arrive_and_wait();
      for (int call = 0; call < 10; ++call) {
        wrong += on(call % 2 == 0 ? cpu::executor(borrowed) : cpu::executor(own),
                    {.counters = counters}) != expected
                     ? 1
                     : 0;
      }
      all_done.count_down();
    });
  }
  all_done.wait();
  CHECK(wrong == 0);
  CHECK(read_counters(counters[0]).bags == 10 * workers * batch);
  CHECK(on(cpu::executor(borrowed)) == expected);
}

TEST_CASE_METHOD(large_lookup, "helpers may run at once, late or never") {
  const floats expected = on({});
  std::vector<std::function<void()>> late;
  int elsewhere = 0;
  for (const cpu::borrowed_pool::submitter& submit : std::vector<cpu::borrowed_pool::submitter>{
           [&](const std::function<void()>& helper) {
             std::jthread(helper).join();
             ++elsewhere;
           },
           [&](std::function<void()> helper) { late.push_back(std::move(helper)); },
           [](const std::function<void()>& /*helper*/) {
             throw std::runtime_error("the pool is full");
           }}) {
    cpu::borrowed_pool borrowed(3, submit);
    CHECK(on(cpu::executor(borrowed)) == expected);
  }
  CHECK(ints{elsewhere, static_cast<int>(late.size())} == ints{2, 2});
  late[0]();
}

TEST_CASE_METHOD(large_lookup, "a swap is not settled while a lookup of the old table runs") {
  const floats expected = on({});
  const floats zeros(values.size());
  const cpu::executor exec;
  const live_plan live = make_live_plan(exec, {run.tables()[0]}).value();
  run = live.plan();
  cpu::borrowed_pool midway(2, [&](const std::function<void()>& /*helper*/) {
    require_ok(live.swap(exec, {{0, table_view(view(zeros.data(), 1000, 64))}}));
    CHECK_FALSE(live.is_settled(exec).value());
  });
  CHECK(on(cpu::executor(midway)) == expected);
  CHECK(live.is_settled(exec).value());
  CHECK(on(exec) == floats(expected.size()));
}

}  // namespace
}  // namespace rowpool::test
