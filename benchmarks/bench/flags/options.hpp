#pragma once

// The command line, parsed.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <rowpool/backend/faults.hpp>
#include <rowpool/cache/directory.hpp>
#include <rowpool/formats/row_format.hpp>
#include <rowpool/io/model.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/train/detail/built_in_optimizers.hpp>
#include <rowpool/train/optimizers.hpp>

#include "benchmarks/common/flag_parser.hpp"
#include "src/logs/errors.hpp"
#include "src/logs/log_reader.hpp"

namespace rowpool::bench {

/// A flag's values: none, one for all tables or features, or one for each.
template <class Number>
struct listed {
  std::vector<Number> values;

  [[nodiscard]] bool given() const { return !values.empty(); }
  [[nodiscard]] Number of(std::size_t which, Number otherwise) const {
    return values.size() == 1 ? values[0] : which < values.size() ? values[which] : otherwise;
  }

  /// Refuses a list that is not for `count` of `what`.
  void check(std::string_view flag, std::size_t count, std::string_view what) const {
    if (values.size() > 1 && values.size() != count) {
      refuse("{} has {} values for {} {}; expected one, or one for each", flag, values.size(),
             count, what);
    }
  }
};

struct table_flags {
  std::string file;  ///< Empty for seeded random tables.
  std::vector<std::string> names;
  std::vector<std::string> deltas;
  std::optional<io::model> model;   ///< Of --model.
  std::vector<live_table> patched;  ///< Its tables after the `deltas`, if there are any.
  std::optional<row_format> format;
  std::optional<scale_placement> scales;
  std::optional<rowpool::scale_type> scale_type;
  std::optional<int> count;
  listed<std::int64_t> rows;
  listed<std::int64_t> widths;
  std::optional<double> fit_gigabytes;

  static constexpr std::int64_t default_width = 64;
  static constexpr std::int64_t default_rows = 100'000;

  void check_lists(std::size_t tables) const {
    rows.check("--rows", tables, "tables");
    widths.check("--width", tables, "tables");
  }
};

struct request_flags {
  std::string log_file;
  log_options log;
  std::string request_file;
  std::string config_file;
  std::optional<int> preset;
  listed<std::int64_t> batch;
  std::optional<std::int64_t> ranks;
  listed<double> bag_size;
  std::optional<double> bag_sigma;
  std::optional<double> zipf;
  bool weighted = false;
  double reuse = 0;
  bool fbgemm_order = false;

  /// The log or the capture. Empty if requests are generated.
  [[nodiscard]] const std::string& file() const {
    return log_file.empty() ? request_file : log_file;
  }
};

struct timing_flags {
  std::string config_file;
  std::optional<int> iterations;
  std::optional<int> warm_up;
  std::optional<int> requests;
  std::optional<std::int64_t> flush_mebibytes;
  int callers = 1;
  std::string trace_file;
};

struct training_flags {
  int optimizer = 0;  ///< Among the built-in ones.
  float learning_rate = training_step{}.learning_rate;
  detail::optimizer_settings settings;
  float max_gradient = 0;
  bool nearest = false;
  bool backward_only = false;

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
  bool in_place = false;
  std::int64_t host_cache_rows = 0;
  std::optional<std::int64_t> cache_rows;
  std::optional<double> cache_percent;
  std::optional<cache::policy> policy;
  bool prefetches = true;
  bool buffered = false;
  bool no_io_uring = false;

  [[nodiscard]] bool is_used() const { return in_place || !folder.empty(); }

  /// What the flags ask for, if anything, in front of so many rows.
  [[nodiscard]] std::optional<std::int64_t> cache_rows_of(std::int64_t rows) const {
    const double share = static_cast<double>(rows) * cache_percent.value_or(0) / 100;
    return cache_percent ? static_cast<std::int64_t>(std::min(share, 0x1p62)) : cache_rows;
  }
};

struct command_options {
  std::set<std::string, std::less<>> flags;  ///< The names of those that were given.
  table_flags tables;
  std::vector<feature> model_features;  ///< Of --model, whose tables are then those of `tables`.
  request_flags requests;
  training_flags training;
  store_flags store;
  timing_flags timing;
  std::uint64_t seed = 1;
  std::optional<rowpool::pooling> pooling = rowpool::pooling::sum;  ///< None for a sequence lookup.
  bounds_policy bounds = bounds_policy::fatal;
  row_format output_format = row_format::fp32;
  std::string device = "cpu";
  int threads = 1;
  int vbe_lookups = 2;
  bool tunes = false;
  bool replays = false;
  std::string output_file;
  std::string since_file;
  std::string saved_request_file;
  std::string saved_config_file;
  bool json = false;
  bool saturate = false;
  bool search = false;
};

}  // namespace rowpool::bench
