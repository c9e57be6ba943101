#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string>
#include <vector>

#include <rowpool/lookup/detail/live/checks.hpp>

#include "src/c/model.hpp"
#include "src/c/trainer.hpp"

namespace rp = rowpool;
using namespace rp::c;

namespace {

std::vector<rp::io::named_feature> named_features_of(const rowpool_named_feature* array,
                                                     std::size_t count) {
  return convert_each(array, count, "features", [](const auto& given, const std::string& name) {
    return rp::io::named_feature{require(given.name, name + ".name"),
                                 feature_of(checked(given.feature, name + ".feature")),
                                 given.input != nullptr ? given.input : "", given.sequence != 0};
  });
}

}  // namespace

rowpool_model::rowpool_model(const rp::io::model& opened) : model(opened), plan(opened.plan()) {
  std::ranges::transform(opened.plan().features(), std::back_inserter(features), described);
}

std::vector<rp::io::named_table> rp::c::named_tables_of(const char* const* names,
                                                        const rowpool_table_view* tables,
                                                        std::size_t count) {
  const auto views = tables_of(tables, count);
  std::vector<io::named_table> named;
  for (const std::string& name : names_of(names, count)) {
    named.push_back({name, views[named.size()]});
  }
  return named;
}

rp::io::publish_options rp::c::publish_options_of(const rowpool_publish_args* args) {
  const rowpool_publish_args given = checked_or_zeros(args, "args");
  io::publish_options made{.saturate = given.saturate != 0,
                           .features = named_features_of(given.features, given.feature_count),
                           .default_id = if_given(given.default_id),
                           .since = given.since != nullptr ? given.since : ""};
  if (given.like != nullptr) {
    made.layout = layout_of(checked(given.like, "like"));
  }
  if (given.unknown_id != nullptr) {
    made.unknown = enum_of<unknown_id>(*given.unknown_id);
  }
  return made;
}

rowpool_status rowpool_model_open(const rowpool_executor* executor, const char* path,
                                  const rowpool_model_args* args, rowpool_model** model) {
  return guarded([&] {
    require(model, "model");
    const rowpool_model_args given = checked_or_zeros(args, "args");
    const rp::io::model_options options{
        .prefault = given.prefault != 0,
        .lock = given.lock != 0,
        .packing = {given_or(given.row_alignment, 1), given.no_huge_pages == 0},
        .map = given.map != 0};
    *model = new rowpool_model(
        rp::io::open_model(executor_of(executor), require(path, "path"), options).value());
  });
}

void rowpool_model_destroy(rowpool_model* model) { delete model; }

const rowpool_plan* rowpool_model_plan(const rowpool_model* model) {
  return model != nullptr ? &model->plan : nullptr;
}

size_t rowpool_model_table_count(const rowpool_model* model) {
  return model != nullptr ? model->model.tables().size() : 0;
}

const char* rowpool_model_table_name(const rowpool_model* model, size_t index) {
  return index < rowpool_model_table_count(model) ? model->model.tables()[index].name.c_str()
                                                  : nullptr;
}

rowpool_status rowpool_model_get_table(const rowpool_model* model, size_t index,
                                       rowpool_table_view* view) {
  return guarded([&] {
    const std::vector<rp::live_table>& all = require(model, "model")->tables;
    const rp::live_table& found = all[below(index, all.size(), "table")];
    if (found.view().remap.kind == rp::remap_kind::keys) {
      rp::detail::live::check_current(found).throw_if_error();
    }
    fill_view(view, found.view());
  });
}

rowpool_status rowpool_model_find_table(const rowpool_model* model, const char* name,
                                        size_t* index) {
  return guarded([&] {
    *require(index, "index") =
        require(model, "model")->model.find_table(require(name, "name")).value();
  });
}

rowpool_status rowpool_model_get_feature(const rowpool_model* model, size_t index,
                                         rowpool_named_feature* feature) {
  return guarded([&] {
    const auto all = require(model, "model")->model.features();
    const rp::io::named_feature& own = all[below(index, all.size(), "feature")];
    fill(feature,
         {0, own.name.c_str(), &model->features[index], own.input.c_str(), own.sequence ? 1 : 0},
         "feature");
  });
}

rowpool_status rowpool_model_find_feature(const rowpool_model* model, const char* name,
                                          size_t* index) {
  return guarded([&] {
    *require(index, "index") =
        require(model, "model")->model.find_feature(require(name, "name")).value();
  });
}

rowpool_status rowpool_save_model(const char* path, const char* const* names,
                                  const rowpool_table_view* tables, size_t table_count,
                                  const rowpool_named_feature* features, size_t feature_count) {
  return guarded([&] {
    return rp::io::save_model(require(path, "path"), named_tables_of(names, tables, table_count),
                              named_features_of(features, feature_count));
  });
}

rowpool_status rowpool_publish(const rowpool_executor* executor, const char* path,
                               const rowpool_trainer* trainer, const char* const* names,
                               const rowpool_publish_args* args) {
  return guarded([&] {
    const rp::trainer& from = require(trainer, "trainer")->trainer;
    return rp::io::publish(executor_of(executor), require(path, "path"), from,
                           names_of(names, from.tables().size()), publish_options_of(args));
  });
}
