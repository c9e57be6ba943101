#pragma once

#include <string_view>

#include "benchmarks/bench/flags/options.hpp"

namespace rowpool::bench {

/// Fills in what the flags leave open, from the command's defaults and from --bench-config. Refuses
/// output files that would overwrite an input or a store, or that cannot be written. Throws
/// `error`.
command_options settled(command_options options, std::string_view command);

/// The path with a number in place of its {}, if it has one.
std::string numbered_path(std::string pattern, int number);

}  // namespace rowpool::bench
