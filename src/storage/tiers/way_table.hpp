#pragma once

// A cache's directory, in the memory of an executor. The host learns only what it asks for.

#include <cstdint>
#include <span>
#include <vector>

#include <rowpool/cache.hpp>
#include <rowpool/storage/detail/slot_passes.hpp>
#include <rowpool/storage/detail/twin_array.hpp>

#include "src/storage/tiers/row_list.hpp"

namespace rowpool::storage::detail {

/// Each call has finished when it returns, and what it returns lasts until the next.
class way_table {
 public:
  /// `on` must outlive it.
  static result<way_table> make(const device& on, std::int64_t rows, cache::policy policy);

  [[nodiscard]] const cache::directory& directory() const { return directory_; }
  [[nodiscard]] std::int32_t size() const { return directory_.slots(); }

  /// Starts the next batch.
  status tick();
  [[nodiscard]] std::uint32_t now() const { return now_; }

  struct probed {
    probe_counts counts;
    std::span<const missed_index> misses;
  };

  /// Does what `probe_keys` says. `ways` has room for one more than there are positions.
  result<probed> probe(const request_keys& input, std::int32_t cache_number, std::int32_t* ways);

  /// Gives ways to distinct keys, of which -1 gets none. The others get slots from `size()` on, or
  /// `cache::none`. `uses` may be empty. The dirty rows that make way are added to `victims`.
  result<std::span<const std::int32_t>> place(std::span<const row_key> keys,
                                              std::span<const std::int32_t> uses, bool locks,
                                              row_list& victims);

  result<std::span<cached_row>> find(std::span<const std::int64_t> keys, std::uint16_t space);
  status forget(std::span<const std::int32_t> slots);
  status forget_all() const;

  /// Lists the dirty rows of some sets, and counts them as clean.
  status flush(std::int32_t first_set, std::int32_t sets, row_list& saves);

  /// Only on the host.
  [[nodiscard]] row_key key_of(std::int32_t slot) const {
    return {directory_.entries[slot].key, spaces_[to_size(slot)]};
  }

 private:
  way_table() = default;

  probe_counts probe_on_host(const request_keys& input, std::int32_t cache_number,
                             std::int32_t* ways) const;
  result<std::span<std::byte>> workspace(std::int64_t entries);
  status reserve(std::int64_t entries);

  const device* on_ = nullptr;
  shared_bytes memory_;
  cache::directory directory_;
  std::uint32_t now_ = 0;
  std::vector<std::uint16_t> spaces_;  ///< Of each way.

  twin_array<probe_counts> counts_;
  twin_array<missed_index> misses_;
  twin_array<std::int64_t> longs_;
  twin_array<std::int32_t> ints_;
  twin_array<std::uint16_t> shorts_;
  twin_array<cached_row> found_;
  std::vector<shared_bytes> workspaces_;  ///< The last is the largest.
  std::int64_t workspace_bytes_ = 0;
};

}  // namespace rowpool::storage::detail
