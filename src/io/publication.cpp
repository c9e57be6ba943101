#include "src/io/publication.hpp"

#include <rowpool/formats/detail/remapped_row.hpp>

#include "src/io/descriptions.hpp"

namespace rowpool::io::detail {
namespace {

using nlohmann::json;

constexpr std::int64_t publication_version = 1;

json entry_of(const published_table& table) {
  json entry = {{"name", table.name},     {"id", table.id},       {"parent", table.parent},
                {"recipe", table.recipe}, {"grows", table.grows}, {"marks", json::array()}};
  for (const change_mark& each : table.marks) {
    entry["marks"].push_back({each.epoch, each.version});
  }
  if (table.unknown) {
    entry["unknown"] = name_of(*table.unknown, unknown_names);
  }
  if (table.default_id) {
    entry["default_id"] = *table.default_id;
  }
  return entry;
}

/// Throws if a key is missing or of another type.
status read_table_entry(const json& entry, published_table& table) {
  entry.at("name").get_to(table.name);
  entry.at("id").get_to(table.id);
  entry.at("parent").get_to(table.parent);
  entry.at("recipe").get_to(table.recipe);
  entry.at("grows").get_to(table.grows);
  for (const json& each : entry.at("marks")) {
    table.marks.push_back({each.at(0).get<std::int64_t>(), each.at(1).get<std::int64_t>()});
  }
  if (entry.contains("default_id")) {
    table.default_id = entry.at("default_id").get<std::int64_t>();
  }
  return entry.contains("unknown")
             ? read_name(entry, "unknown", unknown_names, table.unknown.emplace())
             : status{};
}

result<publication> read_publication(std::string_view text) {
  json_tree parsed;
  ROWPOOL_TRY(parse_object("it", text, parsed));
  const json& all = parsed.root();
  std::int64_t version = 0;
  ROWPOOL_TRY(read_number(all, "version", int64_max, version));
  if (version != publication_version) {
    return malformed("its version is ", version, "; this Rowpool reads version ",
                     publication_version);
  }
  try {
    publication made{all.at("delta").get<bool>(), all.at("saturate").get<bool>(),
                     all.at("features").get<std::uint64_t>()};
    for (const json& each : all.at("tables")) {
      ROWPOOL_TRY(read_table_entry(each, made.tables.emplace_back()));
    }
    return made;
  } catch (const json::exception& problem) {
    return malformed(problem.what());
  }
}

}  // namespace

result<std::string> publication::encode() const {
  json all = {{"version", publication_version},
              {"delta", is_delta},
              {"saturate", saturate},
              {"features", features},
              {"tables", json::array()}};
  for (const published_table& each : tables) {
    all["tables"].push_back(entry_of(each));
  }
  return text_of(all);
}

result<std::optional<publication>> publication::of(const tensor_file& file) {
  const auto text = find_note(file, publication_key);
  if (!text) {
    return std::optional<publication>();
  }
  result<publication> read = read_publication(*text);
  if (!read) {
    return malformed("its metadata '", publication_key, "': ", read.status().message());
  }
  return std::optional(std::move(*read));
}

}  // namespace rowpool::io::detail
