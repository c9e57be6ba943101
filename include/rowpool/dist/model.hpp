#pragma once

// What all ranks say alike: the model, and which rank has which part of it.

#include <cstdint>
#include <string>
#include <vector>

#include <rowpool/formats/table_view.hpp>
#include <rowpool/lookup/feature.hpp>

namespace rowpool::dist {

/// How the planner divides a table.
enum class partition : std::uint8_t {
  automatic,  ///< Whole, unless it is too large or too busy for one rank.
  table_wise,
  row_wise,
  column_wise,
};

/// A whole table. Only the planner reads `lookups`, `partition` and `in_store`.
struct table_spec {
  std::string name{};  ///< Unique in the model. Checkpoints find a table by it.
  std::int64_t rows = 0;
  std::int64_t width = 0;
  row_layout layout{};
  double lookups = 1;  ///< The ids that a sample is expected to have, over all its features.
  dist::partition partition = dist::partition::automatic;
  bool in_store = false;  ///< Its shards will be tiered, so its bytes count against no cap.
  /// Whether every 64-bit value is an id. `rows` is then how many are expected, and a hash of an id
  /// says which of them, and so which shard, it belongs to.
  bool hashed = false;
};

/// The whole model, with none of its rows.
struct model {
  std::vector<table_spec> tables{};
  std::vector<feature> features{};  ///< As for `make_plan`.
  bool sequence = false;            ///< Whether lookups give each id's row instead of pooling.
  /// The format of results and gradients in transit: fp32, fp16 or bf16. A finite value beyond its
  /// range is refused. Those of row-wise pooled tables always travel as FP32.
  row_format wire = row_format::fp32;
};

/// A rank's part of a table. A table's shards divide its rows or its columns, with no gap or
/// overlap. A rank may have any number.
struct shard {
  int table = 0;
  int rank = 0;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  std::int64_t first_column = 0;
  std::int64_t columns = 0;

  bool operator==(const shard&) const = default;
};

/// Views a shard's part of a whole table, such as one mapped from a file, without copying. Fails if
/// the part is outside the table, starts inside a byte, or divides the rows of a pruned table. A
/// shard of a table with keys has all of its rows, and reads only its own.
ROWPOOL_API result<table_view> view_shard(const table_view& whole, const shard& part);

}  // namespace rowpool::dist
