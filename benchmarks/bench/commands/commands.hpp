#pragma once

// Each command returns its exit code, or throws `error`.

#include "benchmarks/bench/flags/options.hpp"
#include "src/logs/errors.hpp"

namespace rowpool::bench {

/// Runs the one that a command line names.
exit_code run(int argc, char** argv);

exit_code lookup_command(const command_options& options);
exit_code train_command(const command_options& options);
exit_code vbe_command(const command_options& options);
exit_code cache_command(const command_options& options);
exit_code ssd_command(const command_options& options);
exit_code quantize_command(const command_options& options);
exit_code publish_command(const command_options& options);
exit_code estimate_command(const command_options& options);
exit_code generate_command(const command_options& options);
exit_code info_command(const command_options& options);

}  // namespace rowpool::bench
