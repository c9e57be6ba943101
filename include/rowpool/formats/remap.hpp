#pragma once

// Remappings of pruned and keyed tables. docs/lookup.md and docs/ids.md say how lookups apply them.

#include <cstdint>
#include <span>
#include <vector>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/index_span.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/formats/detail/remap_hash.hpp>

namespace rowpool {

/// The index of a pruned row: it adds nothing to a bag, and counts in a mean.
inline constexpr std::int64_t pruned = -1;

/// How a `row_remap` keeps its entries.
enum class remap_kind : std::uint8_t {
  none,   ///< Each id is its own row.
  array,  ///< One row for each id.
  hash,   ///< A hash map of (id, row) pairs.
  keys,   ///< A `key_index`. Every 64-bit value is an id, -1 too.
};

/// What a lookup does with an id that a `key_index` lacks.
enum class unknown_id : std::uint8_t {
  skip,         ///< It adds nothing, and does not count in a mean.
  count,        ///< It adds nothing, and counts in a mean.
  default_row,  ///< It reads the remapping's `default_row`.
  fault,        ///< It is a bad index, for the bounds policy to deal with.
  /// It reads a row that a hash of it chooses, by a rule that an imported table brings along.
  shared_rows,
};

/// Maps the ids of a table as it was trained to the rows that pruning kept. It borrows its entries,
/// which must outlive every view and plan that has it, and lie where the lookup can read them.
/// Lookups only read the entries, and check each row that they find there.
struct row_remap {
  remap_kind kind = remap_kind::none;  ///< How `entries` is laid out.
  index_span entries{};  ///< An array's rows, or a hash map's (id, row) pairs, flattened.
  std::int64_t ids = 0;  ///< The number of ids that a lookup accepts.
  unknown_id unknown = unknown_id::skip;  ///< Only for `keys`, as are the next two.
  /// With `unknown_id::shared_rows`, the last lines of 64 bytes in `entries` that hold its rule.
  std::uint16_t rule_lines = 0;
  std::uint32_t default_row = 0;
};

/// A remapping in which id i reads row `rows[i]`, which may be `pruned`. It borrows `rows`. An
/// empty array is no remapping, as in FBGEMM.
constexpr row_remap remap_by_array(index_span rows) {
  return {rows.empty() ? remap_kind::none : remap_kind::array, rows, rows.size()};
}

/// A remapping that looks ids below `ids` up in FBGEMM's hash layout, which `fill_remap_hash`
/// writes. It borrows `slots`. An id that is absent is pruned. No slots is no remapping, as in
/// FBGEMM.
constexpr row_remap remap_by_hash(index_span slots, std::int64_t ids) {
  return {slots.empty() ? remap_kind::none : remap_kind::hash, slots, ids};
}

/// Refuses a temporary array, which would be freed while the remapping still points to it.
template <class T>
void remap_by_array(const std::vector<T>&& rows) = delete;

/// Refuses temporary slots, which would be freed while the remapping still points to them.
template <class T>
void remap_by_hash(const std::vector<T>&& slots, std::int64_t ids) = delete;

/// The number of entries, two for each slot, of a hash map that holds `kept_rows` at half load.
constexpr std::int64_t remap_hash_size(std::int64_t kept_rows) {
  return 2 * detail::round_up(kept_rows > 0 ? 2 * kept_rows : 1, 32);
}

/// Fills a hash map of 32-bit entries in host memory so that id `ids[i]`, or i if `ids` is empty,
/// reads `rows[i]`. Pruned rows are left out, and a repeated id keeps its last row. No lookup may
/// be reading `slots` meanwhile.
///
/// Returns `errc::invalid_argument`, and changes nothing, if `ids` and `rows` differ in length, if
/// an id or a row is out of range, or if `slots` is too short or of odd length; see
/// `remap_hash_size`.
inline status fill_remap_hash(std::span<std::int32_t> slots, index_span rows, index_span ids = {}) {
  return detail::fill_remap_hash(slots, ids, rows);
}

/// Fills a hash map of 64-bit entries, for ids or rows from 2^31 on, so that id `ids[i]`, or i if
/// `ids` is empty, reads `rows[i]`. Its rules and errors are those of the overload for 32 bits.
inline status fill_remap_hash(std::span<std::int64_t> slots, index_span rows, index_span ids = {}) {
  return detail::fill_remap_hash(slots, ids, rows);
}

}  // namespace rowpool
