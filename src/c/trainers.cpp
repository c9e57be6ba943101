#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/io.hpp>

#include "src/c/trainer.hpp"

namespace rp = rowpool;
using rp::c::guarded;
using rp::c::require;

namespace {

using named_tables = std::vector<rp::io::named_trained_table>;

rp::result<named_tables> tables_of(const rowpool_trained_table* array, std::size_t count,
                                   bool named) {
  ROWPOOL_TRY(rp::c::check_structs(array, count, "tables"));
  named_tables tables;
  for (std::size_t t = 0; t < count; ++t) {
    const rowpool_trained_table& given = rp::c::element(array, t);
    const std::string name = rp::detail::concat("tables[", t, "]");
    const auto weights = rp::c::view_of(given.weights, name + ".weights");
    ROWPOOL_TRY(weights.status());
    ROWPOOL_TRY(named ? require(given.name, name + ".name") : rp::status{});
    tables.push_back({named ? given.name : "",
                      given.frozen != 0
                          ? rp::trained_table::frozen(*weights)
                          : rp::trained_table(*weights, rp::view(given.state, weights->rows,
                                                                 given.state_columns))});
  }
  return tables;
}

/// Returns `body(tables, the optimizer's name)`.
template <class Body>
rowpool_status with_checkpoint(const char* path, const rowpool_trained_table* array,
                               std::size_t count, std::int32_t kind,
                               const rowpool_training_step* step, const Body& body) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(path, "path"));
    ROWPOOL_TRY(require(step, "step"));
    const auto tables = tables_of(array, count, true);
    ROWPOOL_TRY(tables.status());
    return rp::c::with_optimizer(kind, [&](auto each) { return body(*tables, each.name); });
  });
}

}  // namespace

rowpool_status rowpool_optimizer_init(rowpool_optimizer* optimizer, int32_t kind) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(rp::c::check_structs(optimizer, 1, "optimizer"));
    return rp::c::with_optimizer(kind, [&](auto /*each*/) {
      const rp::detail::optimizer_settings s;
      *optimizer = {optimizer->struct_size,
                    kind,
                    s.epsilon,
                    s.beta1,
                    s.beta2,
                    s.weight_decay,
                    s.l2_decay,
                    s.decoupled_decay,
                    s.max_norm,
                    s.momentum,
                    s.trust};
      return rp::status{};
    });
  });
}

int64_t rowpool_state_columns(int32_t kind, int64_t width) {
  std::int64_t columns = -1;
  if (width >= 1 && width <= rp::table_view::max_width) {
    rp::detail::built_in_optimizers::with(kind,
                                          [&](auto each) { columns = each.state.columns(width); });
  }
  return columns;
}

rowpool_status rowpool_trainer_create(const rowpool_executor* executor,
                                      const rowpool_trained_table* tables, size_t table_count,
                                      const rowpool_feature* features, size_t feature_count,
                                      rowpool_trainer** trainer) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(trainer, "trainer"));
    const auto named = tables_of(tables, table_count, false);
    ROWPOOL_TRY(named.status());
    const auto converted = rp::c::features_of(features, feature_count, table_count);
    ROWPOOL_TRY(converted.status());
    std::vector<rp::trained_table> each;
    std::ranges::transform(*named, std::back_inserter(each), &rp::io::named_trained_table::table);
    const auto& exec = rp::c::executor_of(executor);
    const auto made = rp::make_trainer(exec, each, *converted);
    ROWPOOL_TRY(made.status());
    *trainer = new rowpool_trainer{*made, {made->forward(), made->forward().describe()}};
    return {};
  });
}

void rowpool_trainer_destroy(rowpool_trainer* trainer) { delete trainer; }

const rowpool_plan* rowpool_trainer_plan(const rowpool_trainer* trainer) {
  return trainer != nullptr ? &trainer->plan : nullptr;
}

rowpool_status rowpool_save_checkpoint(const char* path, const rowpool_trained_table* tables,
                                       size_t count, int32_t optimizer_kind,
                                       const rowpool_training_step* step) {
  return with_checkpoint(
      path, tables, count, optimizer_kind, step,
      [&](const named_tables& named, std::string_view optimizer) {
        return rp::io::save_checkpoint(path, named, optimizer, {step->count, step->learning_rate});
      });
}

rowpool_status rowpool_load_checkpoint(const char* path, const rowpool_trained_table* tables,
                                       size_t count, int32_t optimizer_kind,
                                       rowpool_training_step* step) {
  return with_checkpoint(path, tables, count, optimizer_kind, step,
                         [&](const named_tables& named, std::string_view optimizer) -> rp::status {
                           const auto loaded = rp::io::load_checkpoint(path, named, optimizer);
                           ROWPOOL_TRY(loaded.status());
                           *step = {loaded->count, loaded->learning_rate};
                           return {};
                         });
}
