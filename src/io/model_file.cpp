#include "src/io/model_file.hpp"

#include <set>

#include "src/io/descriptions.hpp"
#include "src/io/format.hpp"
#include "src/io/publication.hpp"

namespace rowpool::io {
namespace {

using namespace detail;
using nlohmann::json;

constexpr std::string_view model_key = "rowpool.model";

/// Apart from the file's version, so that an older Rowpool can still read a newer model's tables.
/// Version 2 adds transforms and position weights, which a reader of version 1 would ignore.
constexpr std::int64_t model_version = 2;

template <class Named>
status check_names(const std::vector<Named>& all, std::string_view kind) {
  std::set<std::string_view> seen;
  for (const Named& each : all) {
    if (each.name.empty()) {
      return invalid(kind, " ", seen.size(), " has no name");
    }
    if (!seen.insert(each.name).second) {
      return invalid("two ", kind, "s have the name '", each.name, "'");
    }
  }
  return {};
}

/// Checks what a plan would, and the names. Fills in the columns and inputs.
status complete(model_parts& parts) {
  ROWPOOL_TRY(check_names(parts.tables, "table"));
  ROWPOOL_TRY(check_names(parts.features, "feature"));
  const auto shape = make_plan_shape(parts.bare_tables(), parts.bare_features());
  ROWPOOL_TRY(shape.status());
  for (std::size_t f = 0; f < parts.features.size(); ++f) {
    named_feature& each = parts.features[f];
    each.feature = shape->features[f];
    if (each.input.empty()) {
      each.input = each.name;
    }
  }
  return {};
}

std::string position_tensor(const named_feature& named) {
  return "rowpool.position_weights." + named.name;
}

json description_of(const named_feature& named, const std::vector<named_table>& tables) {
  const feature& how = named.feature;
  json description = {{"name", named.name},
                      {"input", named.input},
                      {"table", tables[static_cast<std::size_t>(how.table)].name},
                      {"pooling", name_of(how.pooling, pooling_names)},
                      {"weighting", name_of(how.weighting, weighting_names)},
                      {"column", *how.column}};
  if (how.padding_index) {
    description["padding_index"] = *how.padding_index;
  }
  if (how.transform != id_transform::none) {
    description["transform"] = name_of(how.transform, transform_names);
  }
  if (!how.position_weights.empty()) {
    description["position_weights"] = position_tensor(named);
  }
  if (named.sequence) {
    description["sequence"] = true;
  }
  return description;
}

result<std::string> description_of(const model_parts& parts) {
  const bool needs_version_2 = std::ranges::any_of(parts.features, [](const named_feature& each) {
    return each.feature.transform != id_transform::none || !each.feature.position_weights.empty();
  });
  json description = {{"version", needs_version_2 ? model_version : 1},
                      {"tables", json::array()},
                      {"features", json::array()}};
  for (const named_table& each : parts.tables) {
    description["tables"].push_back(each.name);
  }
  for (const named_feature& each : parts.features) {
    description["features"].push_back(description_of(each, parts.tables));
  }
  return text_of(description);
}

status read_padding(const json& description, feature& how) {
  const auto found = description.find("padding_index");
  if (found == description.end()) {
    return {};
  }
  if (!found->is_number_integer() ||
      (found->is_number_unsigned() && found->get<std::uint64_t>() > int64_max)) {
    return malformed("its 'padding_index' is not a 64-bit integer");
  }
  how.padding_index = found->get<std::int64_t>();
  return {};
}

status read_position_weights(const tensor_file& file, const json& description, feature& how) {
  std::string name;
  ROWPOOL_TRY(read_text(description, "position_weights", name));
  const tensor* found = file.find(name);
  if (found == nullptr || found->dtype != "F32" || found->shape.size() != 1 ||
      found->shape[0] == 0) {
    return malformed("tensor '", name, "' is missing, or is not a list of F32");
  }
  how.position_weights = {reinterpret_cast<const float*>(found->bytes.data()),
                          to_size(found->shape[0])};
  return {};
}

status read_feature(const tensor_file& file, const json& description,
                    const std::vector<named_table>& tables, const name_index& places,
                    named_feature& named) {
  feature& how = named.feature;
  std::string table_name;
  ROWPOOL_TRY(read_text(description, "name", named.name));
  ROWPOOL_TRY(read_text(description, "input", named.input));
  ROWPOOL_TRY(read_text(description, "table", table_name));
  ROWPOOL_TRY(read_name(description, "pooling", pooling_names, how.pooling));
  ROWPOOL_TRY(read_name(description, "weighting", weighting_names, how.weighting));
  ROWPOOL_TRY(read_number(description, "column", int64_max, how.column.emplace()));
  if (description.contains("transform")) {
    ROWPOOL_TRY(read_name(description, "transform", transform_names, how.transform));
  }
  if (description.contains("position_weights")) {
    ROWPOOL_TRY(read_position_weights(file, description, how));
  }
  named.sequence = description.contains("sequence") && description["sequence"] == true;
  const auto place = find_named(tables, places, "table", table_name);
  ROWPOOL_TRY(place.status());
  how.table = static_cast<int>(*place);
  return read_padding(description, how);
}

status read_description(const tensor_file& file, json_tree& parsed) {
  const auto found = find_note(file, model_key);
  if (!found && find_note(file, publication_key)) {
    return malformed("it is a delta and no model; open the model that it follows, and apply it");
  }
  if (!found) {
    return malformed("it has no metadata '", model_key,
                     "', so it is no model; export one, or open its tables one by one");
  }
  ROWPOOL_TRY(parse_object(concat("its metadata '", model_key, "'"), *found, parsed));
  const json& description = parsed.root();
  std::int64_t version = 0;
  ROWPOOL_TRY(read_number(description, "version", int64_max, version));
  if (version < 1 || version > model_version) {
    return malformed("its model version is ", version, "; this Rowpool reads versions 1 to ",
                     model_version);
  }
  const auto tables = description.find("tables");
  if (tables == description.end() || !tables->is_array() ||
      !std::all_of(tables->begin(), tables->end(), std::mem_fn(&json::is_string))) {
    return malformed("its description has no list of names for 'tables'");
  }
  const auto features = description.find("features");
  return features != description.end() && features->is_array()
             ? status{}
             : malformed("its description has no list for 'features'");
}

status read_features(const tensor_file& file, const json& descriptions, model_parts& parts) {
  const name_index places = index_names(parts.tables);
  for (const json& each : descriptions) {
    const std::size_t number = parts.features.size();
    ROWPOOL_TRY(about(read_feature(file, each, parts.tables, places, parts.features.emplace_back()),
                      "feature ", number));
  }
  return complete(parts);
}

}  // namespace

std::vector<table_view> model_parts::bare_tables() const {
  std::vector<table_view> bare(tables.size());
  std::ranges::transform(tables, bare.begin(), &named_table::table);
  return bare;
}

std::vector<feature> model_parts::bare_features() const {
  std::vector<feature> bare(features.size());
  std::ranges::transform(features, bare.begin(), &named_feature::feature);
  return bare;
}

result<model_parts> detail::read_model(const tensor_file& file) {
  const std::string path = file.path().string();
  ROWPOOL_TRY(about(check_version(file), path));
  json_tree description;
  ROWPOOL_TRY(about(read_description(file, description), path));
  model_parts parts;
  for (const json& each : description.root().at("tables")) {
    const auto name = each.get<std::string>();
    const auto table = view_table(file, name);
    if (!table) {
      return table.status().code() == errc::out_of_memory ? table.status()
                                                          : malformed(table.status().message());
    }
    parts.tables.push_back({name, *table});
  }
  if (const status read = read_features(file, description.root().at("features"), parts); !read) {
    return malformed(path, ": ", read.message());
  }
  return parts;
}

result<std::string> detail::describe_model(model_parts parts, std::vector<strided_tensor>& tensors,
                                           metadata& notes) {
  ROWPOOL_TRY(complete(parts));
  result<std::string> description = description_of(parts);
  ROWPOOL_TRY(description.status());
  notes.emplace(model_key, *description);
  for (const named_feature& each : parts.features) {
    if (const std::span<const float> weights = each.feature.position_weights; !weights.empty()) {
      tensors.push_back(
          {{position_tensor(each), "F32", {std::ssize(weights)}, std::as_bytes(weights)}});
    }
  }
  return description;
}

status save_model(const std::filesystem::path& path, std::span<const named_table> tables,
                  std::span<const named_feature> features) {
  std::vector<strided_tensor> tensors;
  metadata notes;
  ROWPOOL_TRY(
      about(describe_model({{tables.begin(), tables.end()}, {features.begin(), features.end()}},
                           tensors, notes)
                .status(),
            path.string()));
  return save_tables_with(path, tables, std::move(tensors), std::move(notes));
}

}  // namespace rowpool::io
