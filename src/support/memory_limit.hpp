#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include "src/support/cgroup.hpp"

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

namespace rowpool::detail {

/// The machine's memory or its container's, whichever is less. Infinite if neither is known.
inline double memory_limit_bytes() {
  double least = cgroup_memory_bytes();
#if defined(_SC_PHYS_PAGES)
  least = std::min(least, static_cast<double>(sysconf(_SC_PHYS_PAGES)) *
                              static_cast<double>(sysconf(_SC_PAGESIZE)));
#endif
  return least;
}

/// Such as "104.5 GB".
inline std::string size_text(double bytes) {
  const bool large = bytes >= 1e9;
  std::array<char, 400> text{};
  const std::to_chars_result end =
      std::to_chars(text.data(), text.data() + text.size(), bytes / (large ? 1e9 : 1e6),
                    std::chars_format::fixed, 1);
  return std::string(text.data(), end.ptr) + (large ? " GB" : " MB");
}

}  // namespace rowpool::detail
