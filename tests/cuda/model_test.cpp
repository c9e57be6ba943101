#include "tests/cuda/fixture.hpp"
#include "tests/support/exported.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/tables.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("an exported model is copied onto the device, and its plan keeps it there") {
  gpu device;
  const exported recorded;
  const std::int64_t alignment = GENERATE(1, 64);
  plan run;
  std::vector<feature_bags> input;
  {
    const io::model model =
        io::open_model(device.exec, recorded.model_path(),
                       {.prefault = true, .packing = {.row_alignment = alignment}})
            .value();
    for (const io::named_table& each : model.tables()) {
      cudaPointerAttributes found{};
      cudart::require(cudaPointerGetAttributes(&found, each.table.data));
      CHECK(found.type == cudaMemoryTypeDevice);
      CHECK(each.table.row_stride % alignment == 0);
    }
    run = model.plan();
    input = recorded.request(model);
  }
  std::int64_t indices = 0;
  for (feature_bags& each : input) {
    indices += each.indices.size();
    each.indices = device.put(values_of(each.indices));
    each.offsets = device.put(values_of(each.offsets));
    each.weights = each.weights.empty()
                       ? each.weights
                       : device.put(floats(each.weights.begin(), each.weights.end()));
  }
  const std::int64_t batch = recorded.batch();
  const auto out = device.put(floats(static_cast<std::size_t>(batch * run.width()), nan));
  require_ok(pooled_lookup(device.exec, run, input, view(out.data(), batch, run.width()),
                           device.options(run, {.indices = indices})));
  require_ok(device.outcome());
  recorded.check_output(device.read(out));
}

TEST_CASE("a model on the device has its scales and remapping, and its live plan keeps it") {
  gpu device;
  const scratch folder;
  const ints kept{4, pruned, 2};
  const table codes = quantize(tens(), {row_format::int2, scale_placement::separate}).value();
  require_ok(io::save_model(
      folder / "m",
      std::vector<io::named_table>{{"t", codes.view().with_remap(remap_by_array(kept))}},
      std::vector<io::named_feature>{{"f"}}));
  const auto open = [&](const io::model_options& options) {
    return io::open_model(device.exec, folder / "m", options);
  };
  check_invalid(open({.lock = true}).status(), {"lock", "only for the CPU"});
  check_invalid(open({.map = true}).status(), {"map", "only for the CPU"});

  const live_plan live = io::make_live_plan(device.exec, open({}).value()).value();
  require_ok(live.update(device.exec, {{0, ints{2}, tens().slice(1, 1)}}));
  const bags input{device.put(ints{0, 1, 2}), device.put(ints{0, 3})};
  const auto out = device.put(floats(4, nan));
  require_ok(pooled_lookup(device.exec, live.plan(), input, view(out.data(), 1, 4),
                           device.options(live.plan(), {3})));
  require_ok(device.outcome());
  CHECK(device.read(out) == floats{50, 52, 54, 56});
}

}  // namespace
}  // namespace rowpool::test
