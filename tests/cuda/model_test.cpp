#include "tests/cuda/fixture.hpp"
#include "tests/support/exported.hpp"

namespace rowpool::test {
namespace {

TEST_CASE("an exported model is repacked onto the device, and its plan keeps it there") {
  gpu device;
  const exported recorded;
  const std::int64_t alignment = GENERATE(1, 64);
  plan run;
  std::vector<feature_bags> input;
  {
    const io::model model = io::open_model(device.exec, recorded.model_path(),
                                           {.lock = true, .packing = {.row_alignment = alignment}})
                                .value();
    for (const io::named_table& each : model.tables()) {
      cudaPointerAttributes found{};
      device::require(cudaPointerGetAttributes(&found, each.table.data));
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

}  // namespace
}  // namespace rowpool::test
