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

namespace {

using rp::detail::optimizer_settings;

/// One setting, in both languages.
struct setting_field {
  const char* name;
  float rowpool_optimizer::*in_c;
  optimizer_settings::setting in_cpp;
};

constexpr std::array<setting_field, 9> setting_fields{{
    {"epsilon", &rowpool_optimizer::epsilon, &optimizer_settings::epsilon},
    {"beta1", &rowpool_optimizer::beta1, &optimizer_settings::beta1},
    {"beta2", &rowpool_optimizer::beta2, &optimizer_settings::beta2},
    {"weight_decay", &rowpool_optimizer::weight_decay, &optimizer_settings::weight_decay},
    {"l2_decay", &rowpool_optimizer::l2_decay, &optimizer_settings::l2_decay},
    {"decoupled_decay", &rowpool_optimizer::decoupled_decay, &optimizer_settings::decoupled_decay},
    {"max_norm", &rowpool_optimizer::max_norm, &optimizer_settings::max_norm},
    {"momentum", &rowpool_optimizer::momentum, &optimizer_settings::momentum},
    {"trust", &rowpool_optimizer::trust, &optimizer_settings::trust},
}};
static_assert(sizeof(optimizer_settings) == setting_fields.size() * sizeof(float));

std::vector<rp::io::named_trained_table> trained_tables_of(const rowpool_trained_table* array,
                                                           std::size_t count, bool named) {
  check_structs(array, count, "tables");
  std::vector<rp::io::named_trained_table> tables;
  for (std::size_t t = 0; t < count; ++t) {
    const rowpool_trained_table& given = element(array, t);
    const std::string name = rp::detail::concat("tables[", t, "]");
    const auto weights = view_of(given.weights, name + ".weights");
    const auto state = rp::view(given.state, weights.rows, given.state_columns);
    tables.push_back({named ? require(given.name, name + ".name") : "",
                      given.frozen != 0 ? rp::trained_table::frozen(weights)
                                        : rp::trained_table(weights, state)});
  }
  return tables;
}

}  // namespace

optimizer_settings rp::c::settings_of(const rowpool_optimizer* optimizer) {
  const rowpool_optimizer given = checked(optimizer, "optimizer");
  optimizer_settings made;
  with_optimizer(given.kind, [&](auto kind) {
    for (const setting_field& field : setting_fields) {
      const float value = given.*field.in_c;
      if (value != 0 && value != made.*field.in_cpp &&
          !optimizer_settings::has(kind, field.in_cpp)) {
        refuse("the optimizer's ", field.name, " is ", value, ", but ", kind.name,
               " has no such setting");
      }
      made.*field.in_cpp = value;
    }
  });
  return made;
}

rowpool_status rowpool_optimizer_init(rowpool_optimizer* optimizer, int32_t kind) {
  return guarded([&] {
    check_structs(optimizer, 1, "optimizer");
    with_optimizer(kind, [&](auto /*each*/) { optimizer->kind = kind; });
    for (const setting_field& field : setting_fields) {
      optimizer->*field.in_c = optimizer_settings{}.*field.in_cpp;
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

rowpool_status rowpool_trainer_create(const rowpool_executor* executor,
                                      const rowpool_trained_table* tables, size_t table_count,
                                      const rowpool_feature* features, size_t feature_count,
                                      rowpool_trainer** trainer) {
  return guarded([&] {
    require(trainer, "trainer");
    std::vector<rp::trained_table> each;
    std::ranges::transform(trained_tables_of(tables, table_count, false), std::back_inserter(each),
                           &rp::io::named_trained_table::table);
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
    const auto named = trained_tables_of(tables, count, true);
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
    const auto named = trained_tables_of(tables, count, true);
    const auto loaded =
        rp::io::load_checkpoint(path, named, optimizer_name(optimizer_kind)).value();
    *step = {loaded.count, loaded.learning_rate};
  });
}
