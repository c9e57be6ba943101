#pragma once

#include <algorithm>
#include <cstring>

#include <rowpool/backend/executors.hpp>

#include "src/storage/tiers/way_table.hpp"

namespace rowpool::storage::detail {

/// Copies of stored records in host memory. Each is as the store has it, so none is ever written
/// back. It is for one thread.
class host_cache {
 public:
  static result<host_cache> make(std::int64_t rows, std::int64_t record_bytes,
                                 cache::policy policy) {
    const auto host = device_of(cpu::executor()).bind();
    auto ways = host ? way_table::make(**host, rows, policy) : host.status();
    ROWPOOL_TRY(ways.status());
    const auto records = allocate_on_host(to_size(ways->size() * record_bytes), true);
    ROWPOOL_TRY(records.status());
    return host_cache(*host, std::move(*ways), *records, to_size(record_bytes));
  }

  /// Null if it lacks the row. The record lasts until the next `keep`.
  const std::byte* find(const row_key& row) {
    const std::int32_t slot = cache::detail::find(ways_.directory(), row.key, row.space);
    if (slot < 0) {
      return nullptr;
    }
    use_way(ways_.directory().entries[slot], ways_.now());
    return record(slot);
  }

  /// Offers it distinct rows, whose records are dense. A key of -1 is passed over.
  status keep(std::span<const row_key> rows, const std::byte* records) {
    row_list none_dirty;
    ROWPOOL_TRY(ways_.tick());
    const auto slots = ways_.place(rows, {}, false, none_dirty);
    for (std::size_t i = 0; slots && i < rows.size(); ++i) {
      if (is_below((*slots)[i], ways_.size())) {
        std::memcpy(record((*slots)[i]), records + i * record_bytes_, record_bytes_);
      }
    }
    return slots.status();
  }

  void forget(std::span<const std::int64_t> keys, std::uint16_t space) {
    for (const std::int64_t key : keys) {
      if (const std::int32_t slot = cache::detail::find(ways_.directory(), key, space); slot >= 0) {
        cache::detail::forget(ways_.directory(), slot);
      }
    }
  }
  status forget_all() const { return ways_.forget_all(); }

 private:
  host_cache(std::shared_ptr<device> host, way_table ways, shared_bytes records,
             std::size_t record_bytes)
      : host_(std::move(host)),
        ways_(std::move(ways)),
        records_(std::move(records)),
        record_bytes_(record_bytes) {}

  [[nodiscard]] std::byte* record(std::int32_t slot) const {
    return records_.get() + to_size(slot) * record_bytes_;
  }

  std::shared_ptr<device> host_;
  way_table ways_;
  shared_bytes records_;
  std::size_t record_bytes_;
};

}  // namespace rowpool::storage::detail
