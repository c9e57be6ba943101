#include <cstddef>
#include <string>
#include <vector>

#include "src/c/model.hpp"

namespace rp = rowpool;
using namespace rp::c;

struct rowpool_live {
  explicit rowpool_live(const rp::live_plan& made) : tables(made), plan(made.plan()) {}

  rp::live_plan tables;
  rowpool_plan plan;
};

namespace {

rp::live_table live_table_of(const rowpool_live_table& given, const std::string& name) {
  if ((given.rows == nullptr) == (given.model == nullptr)) {
    refuse(name, ": expected exactly one of rows and model");
  }
  if (given.model != nullptr) {
    const std::vector<rp::live_table>& all = given.model->tables;
    return all[below(given.model_table, all.size(), "table")];
  }
  const rp::mutable_table_view rows = view_of(given.rows, name + ".rows");
  return given.writable != 0 ? rp::live_table(rows) : rp::live_table(rp::table_view(rows));
}

rp::row_update row_update_of(const rowpool_row_update& given, const std::string& name) {
  const bool has_rows = given.rows != nullptr || given.ids.size != 0;
  return {given.table,
          span_of(given.ids, name + ".ids"),
          has_rows ? view_of(given.rows, name + ".rows") : rp::mutable_table_view{},
          given.skip_unmapped != 0,
          given.saturate != 0,
          given.insert != 0,
          span_of(given.erased, name + ".erased")};
}

const rp::live_plan& live_of(const rowpool_live* live) { return require(live, "live")->tables; }

}  // namespace

rowpool_status rowpool_live_create(const rowpool_executor* executor,
                                   const rowpool_live_table* tables, size_t table_count,
                                   const rowpool_feature* features, size_t feature_count,
                                   rowpool_live** live) {
  return guarded([&] {
    require(live, "live");
    const auto each = convert_each(tables, table_count, "tables", live_table_of);
    *live = new rowpool_live(rp::make_live_plan(executor_of(executor), each,
                                                features_of(features, feature_count, table_count))
                                 .value());
  });
}

rowpool_status rowpool_live_from_model(const rowpool_executor* executor, const rowpool_model* model,
                                       rowpool_live** live) {
  return guarded([&] {
    require(live, "live");
    *live = new rowpool_live(
        rp::io::make_live_plan(executor_of(executor), require(model, "model")->model).value());
  });
}

void rowpool_live_destroy(rowpool_live* live) { delete live; }

const rowpool_plan* rowpool_live_plan(const rowpool_live* live) {
  return live != nullptr ? &live->plan : nullptr;
}

rowpool_status rowpool_live_get_table(const rowpool_live* live, size_t index,
                                      rowpool_table_view* view) {
  return guarded([&] {
    const std::vector<rp::live_table> all = live_of(live).tables();
    fill_view(view, all[below(index, all.size(), "table")].view());
  });
}

rowpool_status rowpool_live_update(const rowpool_executor* executor, rowpool_live* live,
                                   const rowpool_row_update* updates, size_t count) {
  return guarded([&] {
    return live_of(live).update(executor_of(executor),
                                convert_each(updates, count, "updates", row_update_of));
  });
}

rowpool_status rowpool_live_apply_delta(const rowpool_executor* executor, rowpool_live* live,
                                        const char* path) {
  return guarded([&] {
    return rp::io::apply_delta(executor_of(executor), live_of(live), require(path, "path"));
  });
}

rowpool_status rowpool_live_swap(const rowpool_executor* executor, rowpool_live* live,
                                 const int32_t* places, const rowpool_live_table* tables,
                                 size_t count) {
  return guarded([&] {
    std::vector<rp::table_swap> swaps;
    for (const rp::live_table& each : convert_each(tables, count, "tables", live_table_of)) {
      swaps.push_back({require(places, "places")[swaps.size()], each});
    }
    return live_of(live).swap(executor_of(executor), swaps);
  });
}

rowpool_status rowpool_live_is_settled(const rowpool_executor* executor, const rowpool_live* live,
                                       int32_t* settled) {
  return guarded([&] {
    give(require(settled, "settled"), live_of(live).is_settled(executor_of(executor)).value());
  });
}

rowpool_status rowpool_live_settle(const rowpool_executor* executor, const rowpool_live* live) {
  return guarded([&] { return live_of(live).settle(executor_of(executor)); });
}
