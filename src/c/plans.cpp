#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "src/c/boundary.hpp"

namespace rp = rowpool;
using namespace rp::c;

namespace {

static_assert(ROWPOOL_MAX == static_cast<int>(rp::pooling::max));
static_assert(ROWPOOL_WEIGHTS_IGNORE == static_cast<int>(rp::weighting::ignore));

rp::feature feature_of(const rowpool_feature& given) {
  rp::feature made{given.table, enum_of<rp::pooling>(given.pooling),
                   enum_of<rp::weighting>(given.weighting)};
  if (given.has_padding_index != 0) {
    made.padding_index = given.padding_index;
  }
  if (given.has_column != 0) {
    made.column = given.column;
  }
  return made;
}

}  // namespace

std::vector<rp::feature> rp::c::features_of(const rowpool_feature* array, std::size_t count,
                                            std::size_t tables) {
  check_structs(array, count, "features");
  std::vector<feature> converted;
  converted.reserve(count);
  for (std::size_t f = 0; f < count; ++f) {
    converted.push_back(feature_of(element(array, f)));
  }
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

const char* rowpool_plan_describe(const rowpool_plan* plan) {
  return plan != nullptr ? plan->description.c_str() : "";
}
