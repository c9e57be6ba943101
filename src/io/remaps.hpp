#pragma once

#include <rowpool/formats/remap.hpp>

#include "src/io/any_memory.hpp"
#include "src/io/file_reader.hpp"

namespace rowpool::io::detail {

/// Refuses a table whose ids would read other rows than they did when `saved` was written. The two
/// may be kept in different ways. `saved` is in the reader's file.
status check_same_remap(const file_reader& reader, const row_remap& saved, any_memory& memory,
                        const row_remap& given);

}  // namespace rowpool::io::detail
