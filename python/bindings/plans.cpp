#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include <rowpool/lookup/detail/feature_rules.hpp>
#include <rowpool/ops/score.hpp>

#include "python/bindings/objects.hpp"

namespace rowpool::python {
namespace {

using detail::lookup_kind;

pooling pooling_named(std::string_view mode) {
  return detail::parse_name<pooling>(mode, "mode", detail::pooling_names).value();
}

bounds_policy bounds_named(std::string_view name) {
  const auto parsed =
      detail::parse_name<bounds_policy>(name, "bounds policy", detail::bounds_names);
  if (!parsed || *parsed == bounds_policy::none) {
    refuse("bounds is '", name, "'; expected fatal, skip, warn or ignore");
  }
  return *parsed;
}

void make_feature(feature_spec* self, const table_key& table, std::string_view mode,
                  const std::optional<std::string>& name, std::optional<std::int64_t> padding_index,
                  std::string_view weights, std::string_view transform) {
  const feature made{
      .pooling = pooling_named(mode),
      .weighting =
          detail::parse_name<weighting>(weights, "weighting", detail::weighting_names).value(),
      .padding_index = padding_index,
      .transform = detail::parse_name<id_transform>(transform, "transform", detail::transform_names)
                       .value()};
  new (self) feature_spec{table, {name.value_or(""), made}};
}

void make_plan_object(nb::pointer_and_handle<plan_object> self, nb::handle tables,
                      const feature_list& features) {
  if (nb::type_info(self.h.type()) != typeid(plan_object)) {
    refuse("Plan.__init__ cannot make a ", nb::inst_name(self.h).c_str(), "; expected its own");
  }
  const listed_tables listed(tables);
  plan_object made;
  std::vector<table_view> views;
  for (const nb::object& each : listed.objects) {
    const shared_table given = table_of(each, listed.names[views.size()]);
    views.push_back(given.rows);
    made.owners.push_back(given.owner);
  }
  made.plan = make_plan(cpu::executor(), views, features_of(features, listed.names)).value();
  new (self.p) plan_object(std::move(made));
}

/// A new output has zeros wherever the lookup might write nothing.
new_array<float> new_output(const plan& planned, lookup_kind kind, std::int64_t rows,
                            std::int64_t columns) {
  const auto widths = planned.feature_widths();
  const bool is_covered =
      kind == lookup_kind::pooled && std::reduce(widths.begin(), widths.end()) == columns;
  return make_array<float>(nb::make_tuple(rows, columns), is_covered ? filled::no : filled::zeros);
}

numpy_array look_up(const plan_object& self, lookup_kind kind, const borrowed_request& given,
                    nb::handle out, std::string_view bounds, cpu::thread_pool* pool) {
  const lookup_options options{bounds_named(bounds)};
  const std::int64_t features = std::ssize(self.plan.features());
  const std::int64_t bag_count = std::max<std::int64_t>(given.offsets.view.size() - 1, 0);
  if (bag_count % std::max<std::int64_t>(features, 1) != 0) {
    refuse("offsets describes ", bag_count, " bags; expected a multiple of the ", features,
           " features");
  }
  auto result = nb::borrow<numpy_array>(out);
  borrowed<mutable_table_view> target;
  if (out.is_none()) {
    const bool is_pooled = kind == lookup_kind::pooled;
    const std::int64_t rows =
        is_pooled ? bag_count / std::max<std::int64_t>(features, 1) : given.indices.view.size();
    const std::int64_t columns = is_pooled ? self.plan.width() : self.plan.sequence_width();
    const auto made = new_output(self.plan, kind, rows, columns);
    result = made.object;
    target.view = view(made.data, rows, columns);
  } else {
    target = matrix_of(out, "out", use::write);
    check_apart(target.owner, given.indices.owner, "indices");
    check_apart(target.owner, given.offsets.owner, "offsets");
    check_apart(target.owner, given.weights.owner, "weights");
    check_apart(target.owner, self.plan.tables());
  }
  without_gil([&] {
    const request input = self.tiers
                              ? self.tiers->prefetch(given.input(), options).value().wait().value()
                              : request(given.input());
    const any_executor exec(executor_of(pool));
    return detail::run_lookup(detail::device_of(exec), kind, self.plan, input, nullptr,
                              output_of(target.view), options);
  }).throw_if_error();
  return result;
}

numpy_array embedding_bag(nb::handle table, nb::handle indices, nb::handle offsets,
                          std::string_view mode, nb::handle weights,
                          std::optional<std::int64_t> padding_index, nb::handle out,
                          cpu::thread_pool* pool) {
  const shared_table given = table_of(table, "table");
  if (const std::int64_t ids = given.rows.ids();
      padding_index && given.rows.remap.kind != remap_kind::keys) {
    if (*padding_index < -ids || *padding_index >= ids) {
      refuse("padding_index is ", *padding_index, "; expected from ", -ids, " to ", ids - 1);
    }
    *padding_index += *padding_index < 0 ? ids : 0;
  }
  const feature only{.pooling = pooling_named(mode), .padding_index = padding_index};
  const plan_object once{make_plan(cpu::executor(), {given.rows}, {only}).value()};
  return look_up(once, lookup_kind::pooled, {indices, offsets, weights}, out, "fatal", pool);
}

std::pair<numpy_array, numpy_array> best_ids(const plan_object& self, nb::handle queries,
                                             std::int64_t k, int number, cpu::thread_pool* pool) {
  if (k < 1) {
    refuse("k is ", k, "; expected 1 or more");
  }
  const auto given = matrix_or_copy_of(queries, "queries");
  const std::int64_t count = given.view.rows;
  const std::int64_t width = given.view.width;
  const cpu::executor exec = executor_of(pool);
  std::vector<std::byte> workspace(
      detail::to_size(ops::score_workspace_bytes(exec, self.plan, {count, k}).value()));
  std::vector<float> values(detail::to_size(count * width));
  const auto ids = make_array<std::int64_t>(nb::make_tuple(count, k));
  const auto scores = make_array<float>(nb::make_tuple(count, k));
  without_gil([&] {
    dequantize(exec, given.view, view(values.data(), count, width)).throw_if_error();
    return ops::top_k_of_table(exec, self.plan, view(values.data(), count, width),
                               {view(ids.data, count, k), view(scores.data, count, k)},
                               {number, workspace});
  }).throw_if_error();
  return {ids.object, scores.object};
}

}  // namespace

borrowed_request::borrowed_request(nb::handle given_indices, nb::handle given_offsets,
                                   nb::handle given_weights)
    : indices(integers_of(given_indices, "indices")),
      offsets(integers_of(given_offsets, "offsets")) {
  // PyTorch's offsets leave the end out by default, which would lose the last bag.
  if (const std::int64_t count = offsets.view.size(); count > 0) {
    if (const std::int64_t end = offsets.view[count - 1]; end >= 0 && end < indices.view.size()) {
      throw error(
          errc::bad_offsets,
          detail::concat(
              "offsets ends at ", end, " and there are ", indices.view.size(),
              " indices; expected one entry more than there are bags, with that count last"));
    }
  }
  if (!given_weights.is_none()) {
    weights = floats_of(given_weights, "weights");
    // The library would take an empty array for no weights.
    if (std::ssize(weights.view) != indices.view.size()) {
      refuse("weights has ", weights.view.size(), " entries; expected ", indices.view.size(),
             ", one for each index");
    }
  }
}

std::vector<io::named_feature> named_features_of(const feature_list& given,
                                                 std::span<const std::string> tables) {
  std::vector<io::named_feature> made;
  std::vector<int> readers(tables.size());
  for (std::size_t f = 0; f < (given ? given->size() : tables.size()); ++f) {
    const feature_spec spec = given ? (*given)[f] : feature_spec{static_cast<int>(f), {}};
    const int table = made.emplace_back(spec.named).feature.table = find_table(spec.table, tables);
    ++readers.data()[table];
  }
  for (io::named_feature& each : made) {
    if (const int table = each.feature.table; each.name.empty()) {
      each.name = tables.data()[table] +
                  (readers.data()[table] > 1 ? detail::concat("@", &each - made.data()) : "");
    }
  }
  return made;
}

std::vector<feature> features_of(const feature_list& given, std::span<const std::string> tables) {
  std::vector<feature> bare;
  std::ranges::transform(named_features_of(given, tables), std::back_inserter(bare),
                         &io::named_feature::feature);
  return bare;
}

void bind_plans(nb::module_& package) {
  nb::class_<feature_spec>(
      package, "Feature",
      "One input of a plan: a table, by its number or name, and how its bags are pooled.")
      .def("__init__", make_feature, "table"_a = 0, "mode"_a = "sum", nb::kw_only(),
           "name"_a = nb::none(), "padding_index"_a = nb::none(), "weighting"_a = "scale",
           "transform"_a = "none");

  nb::class_<plan_object>(package, "Plan",
                          "Tables and features, checked once. Any number of threads may share it.")
      .def("__init__", make_plan_object, "tables"_a.none(), "features"_a = nb::none(),
           "`tables` is a list, or a dict by name. By default each has one summed feature.")
      .def_prop_ro(
          "width", [](const plan_object& self) { return self.plan.width(); },
          "The columns of pooled output.")
      .def_prop_ro(
          "columns",
          [](const plan_object& self) {
            std::vector<std::pair<std::int64_t, std::int64_t>> ranges;
            for (const feature& each : self.plan.features()) {
              ranges.emplace_back(*each.column,
                                  *each.column + self.plan.feature_widths()[ranges.size()]);
            }
            return ranges;
          },
          "Where each feature starts and ends in a row of pooled output.")
      .def(
          "lookup",
          [](const plan_object& self, nb::handle indices, nb::handle offsets, nb::handle weights,
             nb::handle out, std::string_view bounds, cpu::thread_pool* pool) {
            return look_up(self, lookup_kind::pooled, {indices, offsets, weights}, out, bounds,
                           pool);
          },
          "indices"_a.none(), "offsets"_a.none(), "weights"_a = nb::none(), nb::kw_only(),
          "out"_a = nb::none(), "bounds"_a = "fatal", "pool"_a = nb::none(),
          "Pools each bag, and returns [batch, width]. `offsets` is feature-major, with features * "
          "batch + 1 entries.")
      .def(
          "lookup_sequence",
          [](const plan_object& self, nb::handle indices, nb::handle offsets, nb::handle out,
             std::string_view bounds, cpu::thread_pool* pool) {
            return look_up(self, lookup_kind::sequence, {indices, offsets, nb::none()}, out, bounds,
                           pool);
          },
          "indices"_a.none(), "offsets"_a.none(), nb::kw_only(), "out"_a = nb::none(),
          "bounds"_a = "fatal", "pool"_a = nb::none(),
          "Returns the row of each index, without pooling.")
      .def("top_k", best_ids, "queries"_a.none(), "k"_a, nb::kw_only(), "feature"_a = 0,
           "pool"_a = nb::none(),
           "Returns the ids and the dot products of each query's best k rows, best first.")
      .def(
          "describe", [](const plan_object& self) { return self.plan.describe(); },
          "A line for each feature that names its kernels.");

  package.def("embedding_bag", embedding_bag, "table"_a.none(), "indices"_a.none(),
              "offsets"_a.none(), "mode"_a = "sum", "weights"_a = nb::none(), nb::kw_only(),
              "padding_index"_a = nb::none(), "out"_a = nb::none(), "pool"_a = nb::none(),
              "Pools the bags of one matrix or Table. Bag i is indices[offsets[i]:offsets[i + 1]]. "
              "A negative `padding_index` counts from the last row.");
}

}  // namespace rowpool::python
