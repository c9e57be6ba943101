#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/io/requests.hpp>
#include <rowpool/lookup/detail/lookup_job.hpp>
#include <rowpool/workload/config.hpp>

namespace rowpool::workload::detail {

/// A lookup's request, for another thread to read on the host. The caller's queue copies its arrays
/// within its device, which is quick, and another queue brings them over.
class captured_request {
 public:
  /// Reads none of the job's arrays.
  explicit captured_request(const rowpool::detail::lookup_job& job);

  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  [[nodiscard]] bool could_have_ids() const { return could_have_ids_; }
  [[nodiscard]] bool on_host() const { return on_host_; }
  [[nodiscard]] std::span<const table_shape> tables() const { return tables_; }

  /// Comes during the lookup's call, and does not wait. `caller` must not be capturing.
  status start_copies(const rowpool::detail::device& caller);

  /// Waits for the copies, and returns the bags that the lookup read, in one buffer. For a thread
  /// of the library's own.
  [[nodiscard]] result<io::stored_request> collect() const;

 private:
  /// A feature's bags, with the bytes of the copy at which its arrays start.
  struct feature_source {
    rowpool::detail::bag_source source;
    std::int64_t indices = 0;
    std::int64_t bounds = 0;
    std::int64_t weights = 0;
  };

  /// Returns where the copy will have the array.
  std::int64_t add_array(const void* data, std::int64_t size, int element_bytes);
  [[nodiscard]] io::stored_request rebuild(const std::byte* copied) const;

  std::vector<std::pair<std::int64_t, std::span<const std::byte>>> arrays_;
  std::int64_t bytes_ = 0;
  std::shared_ptr<rowpool::detail::device> queue_;
  rowpool::detail::shared_bytes memory_;  ///< After `queue_`, which it must not outlive.
  std::vector<feature_source> features_;
  std::vector<table_shape> tables_;
  io::stored_request blank_;
  bool on_host_;
  bool could_have_ids_ = false;
  bool weighted_ = false;
};

}  // namespace rowpool::workload::detail
