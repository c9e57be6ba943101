#pragma once

#include <cstdint>
#include <utility>

#include <rowpool/core/detail/pages.hpp>
#include <rowpool/formats/remap.hpp>

namespace rowpool {

/// Maps 64-bit ids, such as hashes, to a table's rows, in 16 bytes of host memory for each. Copies
/// share it, and any number of threads may use it.
class key_index {
 public:
  /// An index in which `keys[i]` reads row i. Refuses a repeated key, and 2^32 keys or more.
  ROWPOOL_COMPILED static result<key_index> of(index_span keys);

  /// For `table_view::with_remap`. It borrows from this index, so a temporary gives none.
  /// `default_row` is for `unknown_id::default_row`.
  [[nodiscard]] row_remap remap(unknown_id unknown = unknown_id::skip,
                                std::uint32_t default_row = 0) const& {
    const index_span entries(reinterpret_cast<const std::int64_t*>(buckets_.get()), bytes() / 8);
    return {remap_kind::keys, entries, detail::int64_max, unknown, 0, default_row};
  }
  [[nodiscard]] row_remap remap(unknown_id unknown = unknown_id::skip,
                                std::uint32_t default_row = 0) const&& = delete;

  /// The row of a key, or `pruned` if the index lacks it.
  [[nodiscard]] ROWPOOL_COMPILED std::int64_t row_of(std::int64_t key) const;

  /// The memory that it takes.
  [[nodiscard]] std::int64_t bytes() const { return buckets_ ? bytes_ : 0; }

 private:
  key_index(detail::shared_bytes buckets, std::int64_t size)
      : buckets_(std::move(buckets)), bytes_(size) {}

  detail::shared_bytes buckets_;
  std::int64_t bytes_;
};

}  // namespace rowpool

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/tables/detail/key_index.ipp>
#endif
