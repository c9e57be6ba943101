#include <algorithm>
#include <iterator>

#include "python/bindings/objects.hpp"

namespace rowpool::python {
namespace {

template <class Named, class Name>
std::vector<std::string> names_in(std::span<const Named> all, Name name) {
  std::vector<std::string> names;
  std::ranges::transform(all, std::back_inserter(names), name);
  return names;
}

struct model_object : plan_object {
  model_object(const io::model& opened, bool is_live)
      : plan_object{opened.plan()},
        features(names_in(opened.features(), &io::named_feature::name)),
        inputs(names_in(opened.features(), &io::named_feature::input)),
        tables(names_in(opened.tables(), &io::named_table::name)) {
    if (is_live) {
      live = io::make_live_plan(cpu::executor(), opened).value();
      plan = live->plan();
    }
  }

  [[nodiscard]] const live_plan& changing() const {
    if (!live) {
      refuse("the model takes no changes; expected one that was opened with live=True");
    }
    return *live;
  }

  std::vector<std::string> features;
  std::vector<std::string> inputs;
  std::vector<std::string> tables;
  std::optional<live_plan> live;
};

shared_table table_in_model(const model_object& self, const table_key& key) {
  if (self.live) {
    refuse(
        "the tables of a live model change under their readers; expected one that was opened with "
        "live=False");
  }
  return {self.plan.tables().data()[find_table(key, self.tables)],
          std::make_shared<plan>(self.plan)};
}

void update_rows(const model_object& self, const table_key& key, nb::handle ids, nb::handle rows,
                 bool insert) {
  const auto given = integers_of(ids, "ids");
  const auto values = matrix_or_copy_of(rows, "rows");
  const row_update change{.table = find_table(key, self.tables),
                          .ids = given.view,
                          .rows = values.view,
                          .insert = insert};
  without_gil([&] { return self.changing().update(cpu::executor(), {change}); }).throw_if_error();
}

/// Returns `write(named tables, their names)`, which runs without the GIL.
template <class Write>
void save(nb::handle tables, const Write& write) {
  const listed_tables listed(tables);
  std::vector<shared_table> kept;
  std::vector<io::named_table> named;
  for (const std::string& name : listed.names) {
    named.push_back({name, kept.emplace_back(table_of(listed.objects[named.size()], name)).rows});
  }
  without_gil([&] { return write(named, listed.names); }).throw_if_error();
}

}  // namespace

void bind_models(nb::module_& package) {
  nb::class_<model_object, plan_object>(package, "Model",
                                        "The plan of a model's file, from open_model.")
      .def_ro("features", &model_object::features,
              "The features' names, in the order of a request.")
      .def_ro("inputs", &model_object::inputs, "The name of the bags that each feature reads.")
      .def_ro("tables", &model_object::tables, "The tables' names.")
      .def("table", table_in_model, "table"_a, "Views a table, by its number or name.")
      .def("update", update_rows, "table"_a, "ids"_a.none(), "rows"_a.none(), nb::kw_only(),
           "insert"_a = false,
           "Replaces rows of a live model while lookups run. With `insert`, a table with keys "
           "takes new ids.")
      .def(
          "apply_delta",
          [](const model_object& self, const path& file) {
            io::apply_delta(cpu::executor(), self.changing(), file).throw_if_error();
          },
          "path"_a, nb::call_guard<gil_released>(),
          "Applies the next delta to a live model while lookups run.");

  package.def(
      "open_model",
      [](const path& file, bool is_live, bool map) {
        return model_object(io::open_model(cpu::executor(), file, {.map = map}).value(), is_live);
      },
      "path"_a, nb::kw_only(), "live"_a = false, "map"_a = false, nb::call_guard<gil_released>(),
      "Opens a model. A `live` one takes changes. With `map` the tables stay in the file, which "
      "nothing may then write into.");
  package.def(
      "save_tables",
      [](const path& file, nb::handle tables) {
        save(tables, [&](const auto& named, const auto& /*names*/) {
          return io::save_tables(file, named);
        });
      },
      "path"_a, "tables"_a.none(), "Writes a dict of tables to a safetensors file, atomically.");
  package.def(
      "save_model",
      [](const path& file, nb::handle tables, const feature_list& features) {
        save(tables, [&](const auto& named, const auto& names) {
          return io::save_model(file, named, named_features_of(features, names));
        });
      },
      "path"_a, "tables"_a.none(), "features"_a = nb::none(),
      "Writes a dict of tables and their features as a model, atomically.");
}

}  // namespace rowpool::python
