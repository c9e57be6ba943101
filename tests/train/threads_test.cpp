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

TEST_CASE("a step over a max has the same bits with any instruction set and scheduler") {
  constexpr std::int64_t rows = 300;
  constexpr std::int64_t samples = 400;
  constexpr std::int64_t length = 9;
  constexpr std::int64_t width = 63;
  const auto trained = [&](const cpu::executor& exec) {
    rig on(exec);
    dice random(1);
    std::vector<trained_table> tables;
    std::vector<feature> features;
    for (const row_format format : {row_format::fp32, row_format::fp16, row_format::bf16}) {
      features.push_back({static_cast<int>(tables.size()), pooling::max});
      tables.push_back(on.table(rows, width, random.reals(rows * width), {}, format));
    }
    const trainer model = make_trainer(on.exec, tables, features).value();
    longs indices(3 * samples * length);
    std::ranges::generate(indices,
                          [&] { return random.one_in(8) ? 0 : random.between(0, rows - 1); });
    longs offsets = from_to(0, 3 * samples + 1);
    std::ranges::transform(offsets, offsets.begin(),
                           [&](std::int64_t bag) { return bag * length; });
    const floats weights = random.reals(std::ssize(indices));
    require_ok(on.train(model, bags{indices, offsets, weights},
                        on.matrix(samples, 3 * width, random.reals(samples * 3 * width)), sgd{},
                        on.put_one(training_step{0, 0.1F}),
                        on.options(model, {std::ssize(indices), 3 * samples})));
    return snapshot(model);
  };
  const auto portable = trained(cpu::executor().with_isa(cpu::isa::portable));
  counting many;
  cpu::thread_pool pool(3);
  for (const cpu::isa set : supported_sets()) {
    CAPTURE(cpu::to_string(set));
    CHECK((trained(cpu::executor(many).with_isa(set)) == portable));
    CHECK((trained(cpu::executor(pool).with_isa(set)) == portable));
  }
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
