#include "tests/train/random_model.hpp"

namespace rowpool::test {
namespace {

/// Runs tasks backwards, and notes how many each call had.
class counting final : public cpu::scheduler {
 public:
  [[nodiscard]] int concurrency() const override { return 16; }
  void run(int tasks, cpu::task_ref work) override {
    calls.push_back(tasks);
    for (int task = tasks; task-- > 0;) {
      work(task);
    }
  }

  ints calls;
};

TEST_CASE("training has the same bits with any scheduler") {
  cpu::thread_pool pool(3);
  counting many;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    const auto trained = [&](const cpu::executor& exec) {
      rig on(exec);
      random_model random(on, seed, 5000);
      REQUIRE(random.step(seed % 2 == 0 ? route::fused : route::sparse) == 0);
      return snapshot(random.model());
    };
    const auto alone = trained(cpu::executor());
    REQUIRE((trained(cpu::executor(pool)) == alone));
    REQUIRE((trained(cpu::executor(many)) == alone));
  }
  CHECK(many.calls.size() > 20);
}

TEST_CASE("one row that takes the whole batch is still summed by many tasks") {
  counting many;
  rig on(cpu::executor{many});
  constexpr std::int64_t count = 200'000;
  const trainer model = make_trainer(on.exec, {on.table(3, 32, floats(96))}).value();
  const grouping rows =
      group_pooled(on.exec, model, bags{named(ints(count, 1)), named(ints{0, count})},
                   on.matrix(1, 32, floats(32, -1)), on.options(model, {count, 1}))
          .value();
  many.calls.clear();
  require_ok(update(on.exec, rows, sgd{}, on.put_one(training_step{0, 1})));
  CHECK(many.calls.at(0) >= 16);
  CHECK(decoded(model.tables()[0].weights().slice(1, 1)) == floats(32, count));
}

}  // namespace
}  // namespace rowpool::test
