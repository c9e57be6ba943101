#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <rowpool/io/requests.hpp>
#include <rowpool/lookup/detail/lookup_job.hpp>
#include <rowpool/workload/config.hpp>

#include "src/workload/queued_copies.hpp"

namespace rowpool::workload::detail {

/// What a reporter notes of a lookup while it is being made, without reading any of its arrays.
class captured_request {
 public:
  explicit captured_request(const rowpool::detail::lookup_job& job);

  /// The caller's arrays, which last only as long as the call.
  [[nodiscard]] array_list arrays() const { return arrays_; }
  [[nodiscard]] std::int64_t bytes() const;
  [[nodiscard]] bool could_have_ids() const { return could_have_ids_; }
  [[nodiscard]] bool on_host() const { return on_host_; }
  [[nodiscard]] std::span<const table_shape> tables() const { return tables_; }

  /// The bags that the lookup read, in one buffer, from copies of `arrays()`.
  [[nodiscard]] io::stored_request rebuild(array_list copies) const;

 private:
  struct feature_source {
    rowpool::detail::bag_source source;
    std::size_t first_array;      ///< Of its indices, bounds and weights.
    std::int64_t skipped_bounds;  ///< Which belong to the features before.
  };

  std::vector<std::span<const std::byte>> arrays_;
  std::vector<feature_source> features_;
  std::vector<table_shape> tables_;
  io::stored_request blank_;
  bool on_host_;
  bool could_have_ids_ = false;
  bool weighted_ = false;
};

}  // namespace rowpool::workload::detail
