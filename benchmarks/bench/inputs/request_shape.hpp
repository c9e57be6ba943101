#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "benchmarks/bench/inputs/workload.hpp"
#include "benchmarks/bench/report/report.hpp"

namespace rowpool::bench {

/// What a checked request held.
struct checked_request {
  reference::verdict check;
  std::int64_t indices = 0;  ///< Inside bags.
  double bytes = 0;
};

struct bag_place {
  std::size_t feature;
  index_span indices;
  std::span<const float> weights;
  std::int64_t element;  ///< Of the output, where its result or its first row starts.
  double bytes;  ///< By FBGEMM's formula: rows read without their scales, and results written.
};

/// A workload's plan on the host, and where its bags and results lie. Failures throw `error`.
class request_shape {
 public:
  request_shape(const cpu::executor& exec, const loaded_workload& load,
                const command_options& options);
  request_shape(const request_shape&) = delete;
  request_shape& operator=(const request_shape&) = delete;
  ~request_shape() = default;

  [[nodiscard]] const lookup_setup& setup() const { return setup_; }

  using bag_visitor = std::function<void(const bag_place&)>;

  /// Visits the bags of all features, or of one.
  void for_each_bag(const bags& input, const bag_visitor& visit) const;
  void for_each_bag(const bags& input, std::size_t feature, const bag_visitor& visit) const;

  /// The seconds of a call, or its error with the name of the request's file.
  [[nodiscard]] double checked(const result<double>& seconds) const;

  /// Starts the report of a command that did a lookup and whatever `then` says. Saves the request
  /// too, if the flags ask for that.
  [[nodiscard]] report summary(const checked_request& found,
                               const std::vector<std::int64_t>& fault_counts,
                               std::string_view then = "") const;

 private:
  const loaded_workload& load_;
  const command_options& options_;
  plan plan_;
  lookup_setup setup_;
  std::vector<std::int64_t> vbe_storage_;
  std::optional<vbe_part> vbe_;
};

}  // namespace rowpool::bench
