#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "src/c/boundary.hpp"

namespace rp = rowpool;
using rp::c::guarded;
using rp::c::require;

namespace {

static_assert(ROWPOOL_MAX == static_cast<int>(rp::pooling::max));
static_assert(ROWPOOL_WEIGHTS_IGNORE == static_cast<int>(rp::weighting::ignore));

rp::feature feature_of(const rowpool_feature& given) {
  rp::feature made{given.table, rp::c::enum_of<rp::pooling>(given.pooling),
                   rp::c::enum_of<rp::weighting>(given.weighting)};
  if (given.has_padding_index != 0) {
    made.padding_index = given.padding_index;
  }
  if (given.has_column != 0) {
    made.column = given.column;
  }
  return made;
}

}  // namespace

rp::result<std::vector<rp::feature>> rp::c::features_of(const rowpool_feature* array,
                                                        std::size_t count, std::size_t tables) {
  ROWPOOL_TRY(check_structs(array, count, "features"));
  std::vector<feature> converted;
  converted.reserve(count);
  for (std::size_t f = 0; f < count; ++f) {
    converted.push_back(feature_of(element(array, f)));
  }
  return array != nullptr ? converted : detail::one_feature_each(tables);
}

rowpool_status rowpool_executor_create(int32_t threads, rowpool_executor** executor) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(executor, "executor"));
    if (threads < 0) {
      return rp::c::invalid("threads is ", threads, "; expected 0 or more");
    }
    auto pool = std::make_unique<rp::cpu::thread_pool>(threads);
    auto device =
        std::make_unique<rp::detail::device_for<rp::cpu::executor>>(rp::cpu::executor(*pool));
    *executor = new rowpool_executor{std::move(pool), std::move(device)};
    return {};
  });
}

rowpool_status rowpool_executor_create_cuda(void* stream, rowpool_executor** executor) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(executor, "executor"));
    auto device = rp::c::make_cuda_device(stream);
    ROWPOOL_TRY(device.status());
    *executor = new rowpool_executor{nullptr, std::move(*device)};
    return {};
  });
}

void rowpool_executor_destroy(rowpool_executor* executor) { delete executor; }

rowpool_status rowpool_plan_create(const rowpool_executor* executor,
                                   const rowpool_table_view* tables, size_t table_count,
                                   const rowpool_feature* features, size_t feature_count,
                                   rowpool_plan** plan) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(plan, "plan"));
    const auto views = rp::c::tables_of(tables, table_count, "tables");
    ROWPOOL_TRY(views.status());
    const auto converted = rp::c::features_of(features, feature_count, table_count);
    ROWPOOL_TRY(converted.status());
    const auto& exec = rp::c::executor_of(executor);
    const auto made = rp::make_plan(exec, *views, *converted);
    ROWPOOL_TRY(made.status());
    *plan = new rowpool_plan{*made, made->describe()};
    return {};
  });
}

void rowpool_plan_destroy(rowpool_plan* plan) { delete plan; }

int64_t rowpool_plan_width(const rowpool_plan* plan) {
  return plan != nullptr ? plan->plan.width() : 0;
}

const char* rowpool_plan_describe(const rowpool_plan* plan) {
  return plan != nullptr ? plan->description.c_str() : "";
}
