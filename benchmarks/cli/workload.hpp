#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <rowpool/io/requests.hpp>
#include <rowpool/plan.hpp>

#include "benchmarks/cli/options.hpp"
#include "benchmarks/cli/table_set.hpp"

namespace rowpool::bench {

/// Tables, features and requests that fit each other.
struct workload {
  table_set tables;
  std::vector<feature> features;
  /// Of one shape. Generated ones differ, so that a timed call does not find its rows in the cache.
  std::vector<io::stored_request> requests;
  std::string log_reading;  ///< Empty unless the request is from a log.

  /// The bags of each feature of a request.
  [[nodiscard]] std::vector<std::int64_t> bags_by_feature() const;
};

/// Generates, reads or maps what the flags describe, with up to `calls` requests. Throws `error`.
workload load_workload(const cpu::executor& exec, const options& given, int calls);

}  // namespace rowpool::bench
