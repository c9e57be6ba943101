#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/io.hpp>

#include "src/c/trainer.hpp"

namespace rp = rowpool;
using namespace rp::c;

struct rowpool_tracked_table {
  rp::trained_table table;
};

namespace {

using rp::detail::named_settings;
using rp::detail::optimizer_settings;

constexpr std::array<float rowpool_optimizer::*, named_settings.size()> setting_fields{
    &rowpool_optimizer::epsilon,  &rowpool_optimizer::beta1,
    &rowpool_optimizer::beta2,    &rowpool_optimizer::weight_decay,
    &rowpool_optimizer::l2_decay, &rowpool_optimizer::decoupled_decay,
    &rowpool_optimizer::max_norm, &rowpool_optimizer::momentum,
    &rowpool_optimizer::trust};

rp::trained_table trained_table_of(const rowpool_trained_table& given, const std::string& name) {
  if (given.hashed != nullptr && given.tracked != nullptr) {
    refuse(name, " has both hashed and tracked; expected at most one");
  }
  if (given.hashed != nullptr) {
    return given.hashed->table;
  }
  if (given.tracked != nullptr) {
    return given.tracked->table;
  }
  const auto weights = view_of(given.weights, name + ".weights");
  return given.frozen != 0
             ? rp::trained_table::frozen(weights)
             : rp::trained_table(weights, rp::view(given.state, weights.rows, given.state_columns));
}

rp::io::named_trained_table checkpoint_table_of(const rowpool_trained_table& given,
                                                const std::string& name) {
  return {require(given.name, name + ".name"), trained_table_of(given, name)};
}

}  // namespace

optimizer_settings rp::c::settings_of(const rowpool_optimizer* optimizer) {
  const rowpool_optimizer given = checked(optimizer, "optimizer");
  optimizer_settings made;
  with_optimizer(given.kind, [&](auto kind) {
    for (std::size_t i = 0; i < setting_fields.size(); ++i) {
      const auto& [name, setting] = named_settings[i];
      const float value = given.*setting_fields[i];
      if (value != 0 && value != made.*setting && !optimizer_settings::has(kind, setting)) {
        refuse("the optimizer's ", name, " is ", value, ", but ", kind.name,
               " has no such setting");
      }
      made.*setting = value;
    }
  });
  return made;
}

rowpool_status rowpool_optimizer_init(rowpool_optimizer* optimizer, int32_t kind) {
  return guarded([&] {
    check_structs(optimizer, 1, "optimizer");
    with_optimizer(kind, [&](auto /*each*/) { optimizer->kind = kind; });
    for (std::size_t i = 0; i < setting_fields.size(); ++i) {
      optimizer->*setting_fields[i] = optimizer_settings{}.*named_settings[i].second;
    }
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

rowpool_status rowpool_track_changes(const rowpool_executor* executor,
                                     const rowpool_trained_table* table,
                                     rowpool_tracked_table** tracked) {
  return guarded([&] {
    require(tracked, "tracked");
    *tracked = new rowpool_tracked_table{
        rp::track_changes(executor_of(executor), trained_table_of(checked(table, "table"), "table"))
            .value()};
  });
}

void rowpool_tracked_table_destroy(rowpool_tracked_table* tracked) { delete tracked; }

rowpool_status rowpool_trainer_create(const rowpool_executor* executor,
                                      const rowpool_trained_table* tables, size_t table_count,
                                      const rowpool_feature* features, size_t feature_count,
                                      rowpool_trainer** trainer) {
  return guarded([&] {
    require(trainer, "trainer");
    const auto each = convert_each(tables, table_count, "tables", trained_table_of);
    const auto converted = features_of(features, feature_count, table_count);
    *trainer =
        new rowpool_trainer(rp::make_trainer(executor_of(executor), each, converted).value());
  });
}

void rowpool_trainer_destroy(rowpool_trainer* trainer) { delete trainer; }

const rowpool_plan* rowpool_trainer_plan(const rowpool_trainer* trainer) {
  return trainer != nullptr ? &trainer->plan : nullptr;
}

rowpool_status rowpool_save_checkpoint(const char* path, const rowpool_trained_table* tables,
                                       size_t count, int32_t optimizer_kind,
                                       const rowpool_training_step* step) {
  return guarded([&] {
    require(path, "path");
    require(step, "step");
    const auto named = convert_each(tables, count, "tables", checkpoint_table_of);
    return rp::io::save_checkpoint(path, named, optimizer_name(optimizer_kind),
                                   {step->count, step->learning_rate});
  });
}

rowpool_status rowpool_load_checkpoint(const char* path, const rowpool_trained_table* tables,
                                       size_t count, int32_t optimizer_kind,
                                       rowpool_training_step* step) {
  return guarded([&] {
    require(path, "path");
    require(step, "step");
    const auto named = convert_each(tables, count, "tables", checkpoint_table_of);
    const auto loaded =
        rp::io::load_checkpoint(path, named, optimizer_name(optimizer_kind)).value();
    *step = {loaded.count, loaded.learning_rate};
  });
}
