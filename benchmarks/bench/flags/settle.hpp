#pragma once

#include <string_view>

#include "benchmarks/bench/flags/options.hpp"

namespace rowpool::bench {

/// Fills in what the benchmarking config says and the flags do not, and refuses files to write that
/// would destroy something or could not be written in the end. Throws `error`.
options settled(options given, std::string_view command);

/// The path with a number in place of its {}, if it has one.
std::string numbered_path(std::string pattern, int number);

}  // namespace rowpool::bench
