#pragma once

// What a row store holds.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/formats/row_format.hpp>

namespace rowpool::storage {

/// How much a row has been used, for eviction.
struct usage {
  std::uint32_t last_step = 0;  ///< The step's count when it was last trained or set, modulo 2^32.
  std::uint32_t count = 0;      ///< How often that has happened.
};

/// Where a stored table lies in a sharded one.
struct table_origin {
  int table = 0;  ///< The whole table's number in its model.
  std::int64_t first_row = 0;
  std::int64_t first_column = 0;

  bool operator==(const table_origin&) const = default;
};

/// A table in a store. Each stored row is a *record*: its encoded values, then from the next
/// multiple of 4 bytes its optimizer state, then its `usage` if that is tracked.
struct table_spec {
  std::string name{};
  /// Valid ids are below this. A *virtual* table has none, and takes any id from 0 up.
  std::optional<std::int64_t> rows{};
  std::int64_t width = 0;
  row_layout layout{};             ///< Scales must be in front of or behind the codes.
  std::int64_t state_columns = 0;  ///< `Optimizer::state.columns(width)`, or 0.
  bool tracks_usage = false;       ///< Eviction by age or count needs it.
  /// If given, the unseen rows are those of that part of the whole table. `dist::make_sharded`
  /// fills it in.
  std::optional<table_origin> origin{};
  /// Makes a virtual table take every 64-bit value as an id, -1 too.
  bool hashed = false;

  /// The byte of a record where its optimizer state starts.
  [[nodiscard]] std::int64_t state_offset() const {
    return rowpool::detail::round_up(row_bytes(layout, width), 4);
  }

  /// The byte of a record where its `usage` starts.
  [[nodiscard]] std::int64_t usage_offset() const { return state_offset() + 4 * state_columns; }

  /// The size of a record.
  [[nodiscard]] std::int64_t record_bytes() const {
    return usage_offset() + (tracks_usage ? std::int64_t{sizeof(usage)} : 0);
  }

  /// Whether an id is valid for the table, stored or not.
  [[nodiscard]] bool has_id(std::int64_t id) const {
    return hashed || (id >= 0 && (!rows || id < *rows));
  }
};

/// A store's tables. All but their origins is fixed when the store is made.
struct schema {
  std::vector<table_spec> tables{};
  /// The `name` of the optimizer whose state is kept, or empty to allow any.
  std::string optimizer{};
  /// An unseen row's values are uniform within plus or minus `initial_range`, and depend only on
  /// the seed, the table's number and the id. Its state is zeros.
  std::uint64_t seed = 0;
  float initial_range = 0.01F;
};

/// What reading a row that was never stored gives. Reading never stores it.
enum class unseen_rows : std::uint8_t {
  seeded,
  zeros,
  error,  ///< `errc::index_out_of_range`, naming the table and the id.
};

}  // namespace rowpool::storage
