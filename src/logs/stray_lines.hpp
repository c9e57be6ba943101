#pragma once

#include <cstddef>
#include <cstdint>

#include "src/logs/delimited_text.hpp"
#include "src/logs/log_reader.hpp"

namespace rowpool::bench {

/// Where a log ends, without the empty rows and columns that a spreadsheet adds.
struct log_extent {
  std::int64_t last_line = 0;
  std::size_t columns = 0;
  bool is_plain = true;  ///< Whether all its fields are.
};

/// Throws `error` for a line that looks like a title, units, totals or a note. It does not skip
/// one, since that would silently drop a sample that only looks odd.
log_extent check_for_stray_lines(const delimited_reader& reader, const log_options& options);

}  // namespace rowpool::bench
