#pragma once

// The command line, parsed.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <rowpool/cache_directory.hpp>
#include <rowpool/faults.hpp>
#include <rowpool/optimizers.hpp>
#include <rowpool/plan.hpp>
#include <rowpool/row_format.hpp>

#include "benchmarks/cli/log_reader.hpp"

namespace rowpool::bench {

struct table_flags {
  std::string file;  ///< Empty for seeded random tables.
  std::vector<std::string> names;
  std::optional<row_format> format;
  std::optional<scale_placement> scales;
  std::optional<rowpool::scale_type> scale_type;
  std::optional<int> count;
  std::optional<std::int64_t> rows;
  std::optional<std::int64_t> width;

  static constexpr int default_count = 8;
  static constexpr std::int64_t default_width = 64;
  static constexpr std::int64_t default_rows = 100'000;
};

struct request_flags {
  std::string log_file;
  log_options log;
  std::string request_file;
  std::int64_t batch = 512;
  std::int64_t bag_size = 20;
  double zipf = 0;
  bool weighted = false;
};

struct training_flags {
  int optimizer = 0;  ///< Among the built-in ones.
  float learning_rate = training_step{}.learning_rate;
  detail::optimizer_settings settings;
  float max_gradient = 0;
  bool nearest = false;

  [[nodiscard]] std::string_view optimizer_name() const {
    return detail::built_in_optimizers::names.data()[optimizer];
  }
  [[nodiscard]] state_layout state() const {
    state_layout found;
    detail::built_in_optimizers::with(optimizer, [&](auto each) { found = each.state; });
    return found;
  }
};

struct store_flags {
  std::string folder;  ///< Empty for tables in memory.
  std::optional<std::int64_t> cache_rows;
  std::optional<double> cache_percent;
  std::optional<cache::policy> policy;
  int warm_up_percent = 50;
  bool buffered = false;
  bool no_io_uring = false;

  /// What the flags ask for, if anything, in front of so many rows.
  [[nodiscard]] std::optional<std::int64_t> cache_rows_of(std::int64_t rows) const {
    const double share = static_cast<double>(rows) * cache_percent.value_or(0) / 100;
    return cache_percent ? static_cast<std::int64_t>(std::min(share, 0x1p62)) : cache_rows;
  }
};

struct options {
  table_flags tables;
  request_flags requests;
  training_flags training;
  store_flags store;
  std::uint64_t seed = 1;
  std::optional<rowpool::pooling> pooling = rowpool::pooling::sum;  ///< None for a sequence lookup.
  bounds_policy bounds = bounds_policy::fatal;
  row_format output_format = row_format::fp32;
  std::string device = "cpu";
  int threads = 1;
  std::optional<int> iterations;
  std::string output_file;
  std::string saved_request_file;
  bool json = false;
};

}  // namespace rowpool::bench
