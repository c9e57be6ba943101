#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "src/c/boundary.hpp"

namespace rp = rowpool;
using namespace rp::c;

static_assert(ROWPOOL_MAX == static_cast<int>(rp::pooling::max));
static_assert(ROWPOOL_WEIGHTS_IGNORE == static_cast<int>(rp::weighting::ignore));
static_assert(ROWPOOL_TRANSFORM_HASH == static_cast<int>(rp::id_transform::hash));

rp::feature rp::c::feature_of(const rowpool_feature& given) {
  return {given.table,
          enum_of<rp::pooling>(given.pooling),
          enum_of<rp::weighting>(given.weighting),
          if_given(given.has_padding_index != 0 ? &given.padding_index : nullptr),
          if_given(given.has_column != 0 ? &given.column : nullptr),
          enum_of<id_transform>(given.transform),
          {given.position_weights, given.position_weight_count}};
}

rowpool_feature rp::c::described(const feature& own) {
  return {.struct_size = sizeof(rowpool_feature),
          .table = own.table,
          .pooling = static_cast<std::int32_t>(own.pooling),
          .weighting = static_cast<std::int32_t>(own.weighting),
          .has_padding_index = static_cast<std::int16_t>(own.padding_index.has_value()),
          .has_column = static_cast<std::int16_t>(own.column.has_value()),
          .padding_index = own.padding_index.value_or(0),
          .column = own.column.value_or(0),
          .transform = static_cast<std::int64_t>(own.transform),
          .position_weights = own.position_weights.data(),
          .position_weight_count = own.position_weights.size()};
}

std::vector<rp::feature> rp::c::features_of(const rowpool_feature* array, std::size_t count,
                                            std::size_t tables) {
  const auto converted = convert_each(
      array, count, "features",
      [](const auto& given, const std::string& /*name*/) { return feature_of(given); });
  return array != nullptr ? converted : detail::one_feature_each(tables);
}

rowpool_status rowpool_executor_create(int32_t threads, rowpool_executor** executor) {
  return guarded([&] {
    require(executor, "executor");
    if (threads < 0) {
      refuse("threads is ", threads, "; expected 0 or more");
    }
    auto pool = std::make_unique<rp::cpu::thread_pool>(threads);
    auto device =
        std::make_unique<rp::detail::device_for<rp::cpu::executor>>(rp::cpu::executor(*pool));
    *executor = new rowpool_executor{std::move(pool), std::move(device)};
  });
}

rowpool_status rowpool_executor_create_cuda(void* stream, rowpool_executor** executor) {
  return guarded([&] {
    require(executor, "executor");
    *executor = new rowpool_executor{nullptr, make_cuda_device(stream).value()};
  });
}

void rowpool_executor_destroy(rowpool_executor* executor) { delete executor; }

rowpool_status rowpool_plan_create(const rowpool_executor* executor,
                                   const rowpool_table_view* tables, size_t table_count,
                                   const rowpool_feature* features, size_t feature_count,
                                   rowpool_plan** plan) {
  return guarded([&] {
    require(plan, "plan");
    const auto views = tables_of(tables, table_count);
    const auto converted = features_of(features, feature_count, table_count);
    *plan = new rowpool_plan(rp::make_plan(executor_of(executor), views, converted).value());
  });
}

void rowpool_plan_destroy(rowpool_plan* plan) { delete plan; }

int64_t rowpool_plan_width(const rowpool_plan* plan) {
  return plan != nullptr ? plan->plan.width() : 0;
}

int64_t rowpool_plan_sequence_width(const rowpool_plan* plan) {
  return plan != nullptr ? plan->plan.sequence_width() : 0;
}

size_t rowpool_plan_feature_count(const rowpool_plan* plan) {
  return plan != nullptr ? plan->plan.features().size() : 0;
}

rowpool_status rowpool_plan_get_feature(const rowpool_plan* plan, size_t index,
                                        rowpool_feature* feature) {
  return guarded([&] {
    const auto all = require(plan, "plan")->plan.features();
    fill(feature, described(all[below(index, all.size(), "feature")]), "feature");
  });
}

rowpool_status rowpool_plan_explain(const rowpool_plan* plan, const rowpool_fault* fault) {
  return guarded([&] {
    return require(plan, "plan")
        ->plan.explain(rp::detail::load<rp::fault_record>(require(fault, "fault")));
  });
}

const char* rowpool_plan_describe(const rowpool_plan* plan) {
  return plan != nullptr ? plan->description.c_str() : "";
}
