#pragma once

#include <utility>

#include <fmt/format.h>

#include <rowpool/status.hpp>

namespace rowpool::bench {

enum exit_code : int { passed = 0, check_failed = 1, bad_input = 2, system_failed = 3 };

/// Ends the command with one line on stderr and `bad_input`.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> text, Args&&... args) {
  throw error(errc::invalid_argument, fmt::format(text, std::forward<Args>(args)...));
}

}  // namespace rowpool::bench
