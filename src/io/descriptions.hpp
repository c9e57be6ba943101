#pragma once

// Reads the fields of the JSON objects that describe tables and models.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "src/io/format.hpp"

namespace rowpool::io::detail {

inline status read_number(const nlohmann::json& description, const char* key, std::int64_t most,
                          std::int64_t& number) {
  const auto found = description.find(key);
  if (found == description.end() || !found->is_number_unsigned() ||
      found->get<std::uint64_t>() > static_cast<std::uint64_t>(most)) {
    return malformed("its description has no '", key, "' from 0 to ", most);
  }
  number = found->get<std::int64_t>();
  return {};
}

inline status read_text(const nlohmann::json& description, const char* key, std::string& text) {
  const auto found = description.find(key);
  if (found == description.end() || !found->is_string()) {
    return malformed("its description has no '", key, "'");
  }
  text = found->get<std::string>();
  return {};
}

template <class Enum, std::size_t Count>
status read_name(const nlohmann::json& description, const char* key,
                 const std::array<std::string_view, Count>& names, Enum& value) {
  std::string text;
  ROWPOOL_TRY(read_text(description, key, text));
  const auto parsed = rowpool::detail::parse_name<Enum>(text, key, names);
  ROWPOOL_TRY(parsed.status());
  value = *parsed;
  return {};
}

}  // namespace rowpool::io::detail
