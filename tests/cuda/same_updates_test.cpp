// How a training step is divided among warps, and how its arrays are aligned, must change no bit.

#include "tests/cuda/choices.hpp"
#include "tests/cuda/fixture.hpp"

namespace rowpool::test {
namespace {

/// The weights and states of three tables after two steps. `shift` moves every array off its
/// alignment, and `far_rows` adds a frozen table that makes keys wider than 32 bits.
template <class Weight, class Optimizer, class Executor>
floats trained_with(gpu& on, const Executor& exec, std::int64_t width, std::int64_t shift,
                    bool far_rows) {
  constexpr std::int64_t rows = 90;
  constexpr std::int64_t batch = 60;
  const std::int64_t columns = Optimizer::state.columns(width);
  const cudart::memory kind = cudart::memory::pinned;
  dice random(6);
  const auto shifted = [&]<class T>(std::vector<T> values) {
    values.insert(values.begin(), static_cast<std::size_t>(shift), T());
    return on.put(values, kind).subspan(static_cast<std::size_t>(shift));
  };
  const floats start = random.reals(3 * rows * width);
  const std::span weights = shifted(std::vector<Weight>(start.begin(), start.end()));
  const std::span states = shifted(floats(static_cast<std::size_t>(3 * rows * columns)));
  const std::span gradient = shifted(random.reals(batch * 3 * width));
  std::vector<trained_table> tables;
  tables.reserve(3);
  for (std::int64_t t = 0; t < 3; ++t) {
    tables.emplace_back(view(weights.data() + t * rows * width, rows, width),
                        view(states.data() + t * rows * columns, rows, columns));
  }
  const cudart::array<std::byte> far(far_rows ? 1LL << 31 : 0);
  if (far_rows) {
    tables.push_back(
        trained_table::frozen(table_view(far.data(), std::ssize(far), 1, {row_format::fp8})));
  }
  // Row 0 spans chunks, rows 1 to 3 span runs, and the others are rare.
  ints indices;
  ints offsets{0};
  for (std::int64_t bag = 0; bag < 3 * batch; ++bag) {
    for (std::int64_t i = 0; i < (bag < batch ? 12 : 1); ++i) {
      indices.push_back(static_cast<std::int32_t>(
          bag < batch && i < 9 ? 0 : random.between(0, i == 9 ? 3 : rows - 1)));
    }
    offsets.push_back(static_cast<std::int32_t>(indices.size()));
  }
  const trainer learner = make_trainer(exec, tables, {{0}, {1, pooling::mean}, {2}}).value();
  const auto workspace =
      on.put(std::vector<std::byte>(static_cast<std::size_t>(
                 grouping_bytes(exec, learner, {std::ssize(indices), 3 * batch}).value())),
             kind);
  const grouping grouped =
      group_pooled(exec, learner, bags{on.put(indices, kind), on.put(offsets, kind)},
                   view(gradient.data(), batch, 3 * width),
                   {.first_fault = on.put(std::vector<fault_record>(1), kind).data(),
                    .workspace = workspace})
          .value();
  training_step* step = on.put(std::vector<training_step>(1), kind).data();
  require_ok(update(exec, grouped, Optimizer{}, step));
  require_ok(update(exec, grouped, Optimizer{}, step));
  on.stream.wait();
  REQUIRE(step->count == 2);
  floats all(weights.begin(), weights.end());
  all.insert(all.end(), states.begin(), states.end());
  return all;
}

template <class Weight, class Optimizer>
void check_same_updates(std::int64_t width) {
  gpu on;
  const auto with = [&](const launch_choices& choices, std::int64_t shift, bool far_rows) {
    const chosen_launches chosen(choices);
    return trained_with<Weight, Optimizer>(on, on.exec, width, shift, far_rows);
  };
  const floats usual = with({}, 0, false);
  CHECK((with({.busy_warps = 1, .least_batches = 32, .grouping_work = 900}, 1, false) == usual));
  CHECK((with({.update_rows = 1}, 0, true) == usual));
  CHECK((with({.small_sort_tiles = 0}, 0, true) == usual));
  if constexpr (std::is_same_v<Weight, float>) {
    const floats on_host =
        trained_with<Weight, Optimizer>(on, portable::executor(), width, 0, false);
    CHECK(std::ranges::equal(usual, on_host, [](float a, float b) {
      return std::abs(a - b) <= 1e-4F * (1 + std::abs(b));
    }));
  }
}

TEST_CASE("an update has the same bits for any run, alignment and width of keys") {
  const std::int64_t width = GENERATE(3, 16, 44, 128, 256, 260);
  CAPTURE(width);
  check_same_updates<float, rowwise_adagrad>(width);
  check_same_updates<float16, partial_rowwise_lamb>(width);
}

}  // namespace
}  // namespace rowpool::test
