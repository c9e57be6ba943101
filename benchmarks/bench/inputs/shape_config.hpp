#pragma once

// From flags, a preset or a file to a generator. Failures throw `error`.

#include <span>
#include <vector>

#include <rowpool/backend/executors.hpp>
#include <rowpool/workload/generator.hpp>

#include "benchmarks/bench/flags/options.hpp"

namespace rowpool::bench {

/// A command's shape where nothing else is said.
workload::data_config default_shape(std::int64_t features = 8);

/// The file, the preset or else `otherwise`, with what the flags change.
workload::data_config requested_config(const command_options& options,
                                       workload::data_config otherwise = default_shape());

std::vector<workload::table_shape> tables_of(const workload::data_config& config,
                                             const command_options& options);

/// Feature f reads table f, unless there is only one.
std::vector<std::int64_t> default_table_map(std::int64_t features, std::int64_t tables,
                                            const command_options& options);

/// Puts tables that exist in place of the config's own.
void use_tables(workload::data_config& config, std::vector<workload::table_shape> tables,
                const command_options& options);

workload::generator make_generator(const workload::data_config& config,
                                   const command_options& options, const cpu::executor& exec = {});

}  // namespace rowpool::bench
