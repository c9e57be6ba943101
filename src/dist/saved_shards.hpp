#pragma once

// A sharded checkpoint as it is read: finds, maps and checks the saved shards that overlap a new
// one.

#include <map>
#include <string_view>
#include <vector>

#include "src/dist/checkpoint.hpp"

namespace rowpool::dist::detail {

/// A saved shard, in a mapped file. An array that it lacks is null.
struct saved_shard {
  shard place;
  table_view weights;
  const std::byte* state;
  const std::byte* usage;
  const io::tensor* ids;  ///< Of a virtual table's rows, ascending.
  std::int64_t decays;
  std::span<const std::byte> changes;  ///< The log of a shard in memory, if it kept one.

  [[nodiscard]] std::int64_t id_of(std::int64_t row) const {
    return ids != nullptr ? load<std::int64_t>(ids->bytes.data() + 8 * row) : row;
  }

  /// How many of its rows come before this row of the whole table.
  [[nodiscard]] std::int64_t rows_before(std::int64_t whole_row) const;
};

/// Files stay mapped for as long as it lives.
class saved_shards {
 public:
  explicit saved_shards(const checkpoint_call& call) : call_(call) {}

  /// Comes first. Returns the checkpoint's step.
  result<training_step> open();
  [[nodiscard]] const std::string& save_id() const { return saved_.save_id; }

  /// In the order of their rows or columns.
  result<std::vector<saved_shard>> overlapping(const shard& wanted);

 private:
  result<io::safetensors_file> file_of_rank(int rank);
  result<saved_shard> read(int number, row_format format);

  const checkpoint_call& call_;
  manifest saved_;
  std::map<std::string_view, int> tables_;
  std::map<int, io::safetensors_file> files_;
  std::map<int, saved_shard> shards_;
};

}  // namespace rowpool::dist::detail
