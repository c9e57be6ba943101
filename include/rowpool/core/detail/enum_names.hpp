// Converts between enumerators, which count from 0, and their names.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include <rowpool/core/status.hpp>

namespace rowpool::detail {

template <class Enum, std::size_t Count>
constexpr bool is_named(Enum value, const std::array<std::string_view, Count>& /*names*/) {
  return static_cast<std::size_t>(value) < Count;
}

template <class Enum, std::size_t Count>
constexpr std::string_view name_of(Enum value, const std::array<std::string_view, Count>& names) {
  return is_named(value, names) ? names[static_cast<std::size_t>(value)] : "unknown";
}

template <class Enum, std::size_t Count>
result<Enum> parse_name(std::string_view text, std::string_view what,
                        const std::array<std::string_view, Count>& names) {
  std::string choices;
  for (std::size_t i = 0; i < Count; ++i) {
    if (names[i] == text) {
      return static_cast<Enum>(i);
    }
    choices += concat(i == 0 ? "" : ", ", names[i]);
  }
  return invalid("'", text, "' is no ", what, "; expected one of ", choices);
}

}  // namespace rowpool::detail
