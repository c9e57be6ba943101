#pragma once

#include <span>

#include "src/logs/delimited_text.hpp"

namespace rowpool::bench {

/// Whether the first record names the columns, judging by how unlike the others it is. Throws
/// `error` rather than guess, since a wrong guess silently adds or drops a sample.
bool starts_with_header(std::span<const record> sample);

}  // namespace rowpool::bench
