#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

#include <rowpool/core/status.hpp>

namespace rowpool::bench {

/// Writes each byte of a control character as \xNN, so that a name cannot forge a line or drive a
/// terminal.
inline std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text[0]);
    const std::string_view two = text.substr(0, 2);
    // In UTF-8: the C1 controls, and the separators of lines and paragraphs.
    const std::size_t escaped = byte < ' ' || byte == 0x7F                                 ? 1
                                : two >= "\xC2\x80" && two <= "\xC2\x9F"                   ? 2
                                : text.starts_with("\u2028") || text.starts_with("\u2029") ? 3
                                                                                           : 0;
    for (const char each : text.substr(0, escaped)) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(each));
    }
    shown.append(text, 0, escaped == 0 ? 1 : 0);
    text.remove_prefix(escaped == 0 ? 1 : escaped);
  }
  return shown;
}

/// Throws `error` for bad input. rowpool-bench prints its message as one line on stderr.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> text, Args&&... args) {
  // Escaped here too, since `what()` would end at a zero byte.
  throw error(errc::invalid_argument, printable(fmt::format(text, std::forward<Args>(args)...)));
}

}  // namespace rowpool::bench
