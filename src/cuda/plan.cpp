#include "src/cuda/plan.hpp"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kernels/cuda/arguments.hpp"
#include "src/cuda/jobs.hpp"
#include "src/cuda/live.hpp"
#include "src/cuda/loading.hpp"

namespace rowpool::detail {

namespace {

std::vector<gpu::device_feature> prepare_features(const plan_shape& shape) {
  std::vector<gpu::device_feature> features;
  features.reserve(shape.features.size());
  for (const feature& each : shape.features) {
    const table_view& table = shape.tables[static_cast<std::size_t>(each.table)];
    features.push_back(gpu::prepare_feature(table, each, shape.int8_columns[features.size()]));
  }
  return features;
}

}  // namespace

gpu::prepared_plan::prepared_plan(plan_shape checked, const device_state& runs_on, bool is_live)
    : plan_state(std::move(checked), runs_on.number),
      state(runs_on),
      features(prepare_features(shape)),
      kernels(features, !is_live && runs_on.traits.choices.uses_lean != 0) {
  for (const device_feature& each : features) {
    piece_floats = std::max(piece_floats, gpu::piece_floats(each));
  }
}

std::string gpu::prepared_plan::describe(std::size_t feature, prefetch_style /*style*/) const {
  const device_feature& chosen = features[feature];
  const row_format format = chosen.table.layout.format;
  const bool lean = kernels.pools_lean();
  return concat(lean ? "lean" : "general", " cuda kernel, ", chosen.lanes, " lanes a bag, ",
                chosen.load_bytes, "-byte loads, ",
                lean ? lean_rows_in_flight(format, chosen.load_bytes)
                     : rows_in_flight(format, chosen.load_bytes, chosen.pooling == pooling::max),
                " rows in flight");
}

std::int64_t gpu::prepared_plan::version_bytes() const {
  return versions ? workspace::version_bytes(std::ssize(features)) : 0;
}

result<const gpu::prepared_plan*> gpu::plan_here(const plan_state& plan) {
  const auto* prepared =
      plan.device != host_device ? static_cast<const prepared_plan*>(&plan) : nullptr;
  ROWPOOL_TRY(prepared != nullptr ? check_not_inherited(prepared->made, "a plan") : status{});
  const result<int> device = current_device_number();
  ROWPOOL_TRY(device.status());
  ROWPOOL_TRY(plan.check_device(*device));
  return prepared;
}

status gpu::queue_job(cudaStream_t stream, plan_job& job) {
  plan_shape& shape = job.shape;
  const auto device = gpu::current_device_state();
  ROWPOOL_TRY(device.status());
  ROWPOOL_TRY(gpu::check_not_capturing(stream, "making a plan"));
  ROWPOOL_TRY(gpu::load_kernels(device->number));
  for (std::size_t t = 0; t < shape.tables.size(); ++t) {
    ROWPOOL_TRY(
        about(check_table_reach(gpu::reach{*device, stream}, shape.tables[t]), "table ", t));
  }
  for (const feature& each : shape.features) {
    ROWPOOL_TRY(about(gpu::reach{*device, stream}.check_reach(
                          "position_weights",
                          each.position_weights.empty() ? nullptr : each.position_weights.data()),
                      "feature ", &each - shape.features.data()));
  }
  auto made = std::make_shared<gpu::prepared_plan>(std::move(shape), *device, job.is_live);
  const std::size_t bytes = made->features.size() * sizeof(gpu::device_feature);
  auto memory = gpu::allocate_on_device(bytes);
  ROWPOOL_TRY(memory.status());
  made->device_features = std::move(*memory);
  const device_for<cuda::executor> on{cuda::executor(stream)};
  ROWPOOL_TRY(on.copy_and_wait(made->device_features.get(), made->features.data(), bytes));
  job.made = made;
  return job.is_live ? make_live(on, *made) : status{};
}

}  // namespace rowpool::detail
