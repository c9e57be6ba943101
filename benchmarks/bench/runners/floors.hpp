#pragma once

// The least time that a call could take on this machine.

#include <string>

#include "benchmarks/bench/inputs/workload.hpp"
#include "benchmarks/bench/runners/timer.hpp"

namespace rowpool::bench {

struct floor_time {
  double seconds = 0;  ///< 0 if it was not measured, since the call runs once.
  std::string method{};
};

/// A copy in the device's memory that reads and writes `bytes` in all.
floor_time copy_floor(timer& clock, const backend& device, double bytes);

/// A loop that touches each cache line of each row, where the rows are plain and in host memory.
/// Otherwise it is the copy.
floor_time lookup_floor(timer& clock, const backend& device, const command_options& options,
                        const loaded_workload& load, double bytes);

}  // namespace rowpool::bench
