#pragma once

#include <rowpool/workload/config.hpp>

namespace rowpool::workload::detail {

using namespace rowpool::detail;

/// Files follow FBGEMM's rules. A generator also takes empty tables, batches and bags.
enum class rules : std::uint8_t { file, generator };

/// Errors name the JSON key.
status check(const data_config& config, rules kind);
status check(const benchmark_config& config);

}  // namespace rowpool::workload::detail
