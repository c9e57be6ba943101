#pragma once

#include <memory>
#include <span>
#include <vector>

#include <rowpool/io/requests.hpp>
#include <rowpool/rowpool.hpp>

namespace rowpool::bench {

/// Arrays on a device, which last as long as this or a copy of it.
///
/// A `Device` has `exec` and `is_host`; `copy(to, from, bytes)`, which waits, and `queue_copy`;
/// `seconds(calls)`; `take(table)` and `bring(table)`, which copy to it and from it;
/// `host_words(count)`, which it can read; and `another()`, for another thread.
template <class Device>
class device_memory {
 public:
  explicit device_memory(Device target) : device(std::move(target)) {}

  /// Zeros.
  template <class T>
  std::span<T> allocate(std::int64_t count) {
    const mutable_table_view made =
        keep(table::zeros(device.exec, count, sizeof(T), {row_format::fp8}).value());
    return {reinterpret_cast<T*>(made.data), static_cast<std::size_t>(count)};
  }

  std::span<std::int64_t> host_words(std::int64_t count) {
    const std::shared_ptr<std::int64_t> words = device.host_words(count);
    owners_.push_back(words);
    return {words.get(), static_cast<std::size_t>(count)};
  }

  mutable_table_view copy_of(const table_view& rows) { return keep(device.take(rows)); }

  template <class T>
  std::span<T> copy_of(const std::vector<T>& values) {
    const std::span<T> copy = allocate<T>(std::ssize(values));
    device.copy(copy.data(), values.data(), copy.size_bytes());
    return copy;
  }

  /// `place` returns views that the device can read: of copies, or on the host of the originals.
  std::vector<table_view> place(std::vector<table_view> tables) {
    for (table_view& rows : tables) {
      rows = Device::is_host ? rows : copy_of(rows);
    }
    return tables;
  }

  std::vector<feature> place(std::vector<feature> features) {
    for (feature& each : features) {
      if (std::span<const float>& weights = each.position_weights;
          !Device::is_host && !weights.empty()) {
        weights = copy_of(std::vector(weights.begin(), weights.end()));
      }
    }
    return features;
  }

  std::vector<bags> place(std::span<const io::stored_request> requests) {
    const auto put = [&](const auto& values) { return index_span(copy_of(values)); };
    std::vector<bags> placed;
    for (const io::stored_request& each : requests) {
      placed.push_back(Device::is_host
                           ? each.view()
                           : bags{std::visit(put, each.indices), std::visit(put, each.offsets),
                                  copy_of(each.weights)});
    }
    return placed;
  }

  lookup_options options_for(bounds_policy bounds, std::int64_t features, std::int64_t workspace) {
    return {bounds, allocate<fault_record>(1).data(), allocate<std::int64_t>(features),
            allocate<std::byte>(workspace)};
  }

  /// Waits for the device.
  [[nodiscard]] fault_record record_in(const fault_record* record) const {
    fault_record found;
    device.copy(&found, record, sizeof found);
    return found;
  }
  [[nodiscard]] status fault_in(const fault_record* record) const {
    return record_in(record).to_status();
  }

  Device device;

 private:
  mutable_table_view keep(table made) {
    const auto kept = std::make_shared<table>(std::move(made));
    owners_.push_back(kept);
    return kept->mutable_view();
  }

  std::vector<std::shared_ptr<void>> owners_;
};

}  // namespace rowpool::bench
