#include <rowpool/cache.hpp>
#include <rowpool/live.hpp>
#include <rowpool/ops.hpp>
#include <rowpool/workload.hpp>

#include "tests/cuda/tiers.hpp"
#include "tests/support/scratch.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("a reporter keeps a device's request as it was at the call, and stays out of graphs") {
  gpu on;
  const scratch folder;
  const auto to =
      workload::reporter::make({.directory = folder / "", .save_requests = true, .id = "x"})
          .value();
  const plan run = make_plan(on.exec, {on.put(tens())}).value();
  const auto indices = on.put(longs{4, 1, 1});
  const bags input{indices, on.put(ints{0, 1, 3}), on.put(floats{1, 2, 3})};
  const auto out = on.put(floats(8));
  const lookup_options options = on.options(run, {3});
  const auto look_up = [&] {
    return pooled_lookup(to.attach(on.exec), run, input, view(out.data(), 2, 4), options);
  };
  require_ok(look_up());
  on.write(indices, {0, 0, 0});
  require_ok(to.flush());
  CHECK(on.read(out) == floats{40, 41, 42, 43, 50, 55, 60, 65});
  const io::stored_request saved = io::load_request(folder / "tbe-x-request-0.safetensors").value();
  CHECK(values_of(saved.view().indices) == longs{4, 1, 1});
  CHECK(saved.weights == floats{1, 2, 3});
  CHECK_FALSE(
      workload::load_data_config(folder / "tbe-x-config-estimation-0.json").value().use_cpu);

  graph(on.stream, look_up).replay();
  CHECK(on.read(out) == floats{0, 1, 2, 3, 0, 5, 10, 15});
  require_ok(to.flush());
  CHECK(longs{to.counts().written, to.counts().dropped} == longs{1, 1});
}

TEST_CASE("every kind of call runs on the device that a reporter is attached to") {
  gpu on;
  const scratch folder;
  const auto to = workload::reporter::make({.directory = folder / ""}).value();
  const auto exec = to.attach(on.exec);

  const std::span<int> inverse = on.put(ints(3));
  require_ok(
      ops::invert_permute(exec, on.put(ints{2, 0, 1}), inverse, {.first_fault = on.record.data()}));
  CHECK(on.read(inverse) == ints{1, 2, 0});

  const std::span<float> rows = on.put(floats(3));
  require_ok(cache::masked_put(exec, view(rows.data(), 3, 1), on.put(ints{2}),
                               view(on.put(floats{7}).data(), 1, 1), nullptr, on.record.data()));
  const live_plan live =
      make_live_plan(exec, {mutable_table_view(view(rows.data(), 3, 1))}).value();
  const floats five{5};
  require_ok(live.update(exec, {{0, ints{1}, view(five.data(), 1, 1)}}));
  CHECK(on.read(rows) == floats{0, 5, 7});

  counted_tiers tiers(on, on.exec);
  require_ok(tiers.tables->commit());
  tiers.tables =
      storage::make_tiered(exec, tiers.store, {{0}}, {.cache_rows = 32, .batch_indices = 2})
          .value();
  const storage::batch held = tiers.prefetch({3, 4}).value();
  require_ok(pooled_lookup(exec, tiers.tables->forward(), held.wait().value(),
                           view(tiers.out.data(), 1, 1), {.first_fault = on.record.data()}));
  CHECK(on.read(tiers.out) == floats{7});
  require_ok(tiers.tables->update(exec, held, tiers.group(on.exec, held).value(), sgd{}));
  CHECK(tiers.committed({3, 5}) == floats{2.5F, 5});

  require_ok(to.flush());
  CHECK(to.counts().written == 1);
}

}  // namespace
}  // namespace rowpool::test
