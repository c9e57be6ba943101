#pragma once

// Refuses flags that would have no effect, by throwing `error`.

#include <initializer_list>
#include <string_view>

#include "benchmarks/bench/flags/options.hpp"
#include "benchmarks/bench/inputs/workload.hpp"

namespace rowpool::bench {

/// Refuses any of `flags` that was given. `reason` follows "has no effect".
void refuse_flags(const command_options& options, std::initializer_list<std::string_view> flags,
                  std::string_view reason);

/// Checks what the command line alone shows.
void refuse_unused_flags(const command_options& options, std::string_view command);

/// Checks the training flags against the formats of the tables.
void refuse_unused_training_flags(const command_options& options, const loaded_workload& load);

}  // namespace rowpool::bench
