#include <rowpool/workload.hpp>

#include "tests/cuda/fixture.hpp"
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

}  // namespace
}  // namespace rowpool::test
