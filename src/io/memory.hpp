#pragma once

// Turns a lack of memory into a status.

#include <cstdint>
#include <string_view>

#include <rowpool/core/status.hpp>

#include "src/support/catching.hpp"
#include "src/support/memory_limit.hpp"

namespace rowpool::io::detail {

/// The system may grant more than it has, and end the process once the pages are written.
inline status check_fits_in_memory(std::int64_t bytes) {
  using rowpool::detail::size_text;
  // Finding the limit reads several files, which would take longer than a small copy.
  if (bytes < (std::int64_t{16} << 20)) {
    return {};
  }
  const auto needed = static_cast<double>(bytes);
  const double limit = rowpool::detail::memory_limit_bytes();
  return needed <= limit
             ? status{}
             : rowpool::detail::fail(errc::out_of_memory, "a copy takes ", size_text(needed),
                                     " and the memory is ", size_text(limit));
}

/// Adds the way to do without a copy to an error about memory.
inline status suggest_mapping(const status& outcome, std::string_view how) {
  return outcome.code() == errc::out_of_memory
             ? rowpool::detail::fail(errc::out_of_memory, outcome.message(), "; ", how,
                                     " leaves the rows in the file")
             : outcome;
}

}  // namespace rowpool::io::detail
