#pragma once

// A checked model and sharding, and what every rank works out from them alike.

#include <array>
#include <span>
#include <string>
#include <vector>

#include <rowpool/dist/model.hpp>
#include <rowpool/lookup/plan.hpp>

namespace rowpool::dist::detail {

using namespace rowpool::detail;

/// Indexes by a signed number.
template <class Range>
auto& at(Range& range, std::int64_t position) {
  return range[to_size(position)];
}

/// What one shard does for one feature.
struct piece {
  int feature;
  int shard;
  int part;  ///< The shard's place among its table's.
};

/// How a piece's values travel: in the model's 16-bit wire format, or as FP32.
enum precision : std::uint8_t { narrowed, full };
inline constexpr std::array precisions{narrowed, full};

/// The row that decides which shard has an id. The hash is unrelated to those of indexes, which
/// would otherwise crowd.
inline std::int64_t row_of(const table_spec& table, std::int64_t id) {
  return table.hashed ? static_cast<std::int64_t>(mix(static_cast<std::uint64_t>(id)) %
                                                  static_cast<std::uint64_t>(table.rows))
                      : id;
}

/// What a shard takes off the table's ids to get its own.
inline std::int64_t first_id(const table_spec& table, const shard& part) {
  return table.hashed ? 0 : part.first_row;
}

inline bool has_id(const table_spec& table, const shard& part, std::int64_t id) {
  const std::int64_t row = row_of(table, id);
  return row >= part.first_row && row - part.first_row < part.rows;
}

/// A plan of the model with no rows, which has its columns and checks its requests.
result<plan> outline_of(const model& whole);

struct topology {
  static result<topology> make(const model& whole, const std::vector<shard>& shards, int ranks);

  /// In the order of their rows or columns.
  [[nodiscard]] std::span<const int> shards_of(int table) const { return at(by_table, table); }
  [[nodiscard]] bool divides_rows(int table) const {
    return at(shards, shards_of(table).back()).first_row > 0;
  }
  [[nodiscard]] std::int64_t columns_of(const piece& each) const {
    return at(shards, each.shard).columns;
  }

  /// A row-wise shard has partial sums, and a gradient that a mean has divided. Either may be out
  /// of range where the table's own values are not.
  [[nodiscard]] precision precision_of(const piece& each) const {
    const bool is_partial = !whole.sequence && divides_rows(at(shards, each.shard).table);
    return whole.wire == row_format::fp32 || is_partial ? full : narrowed;
  }

  /// Such as "shard 3 (of table 'items')".
  [[nodiscard]] std::string name_of(int shard) const;

  model whole;
  std::vector<shard> shards;
  plan outline;
  std::vector<std::vector<int>> by_table{};
  /// Of each rank, by feature and part. All that two ranks exchange is in this order.
  std::vector<std::vector<piece>> pieces{};
  std::array<bool, 2> has_precision{};  ///< Whether any rank has such a piece.
  std::int64_t id_bytes = 4;
};

}  // namespace rowpool::dist::detail
