#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "benchmarks/bench/inputs/excerpt.hpp"
#include "benchmarks/bench/inputs/store_folder.hpp"
#include "benchmarks/bench/inputs/store_mark.hpp"
#include "benchmarks/bench/inputs/table_set.hpp"

namespace rowpool::bench {

/// The file store that --store names, or the tables of --in-place. Failures throw `error`.
class stored_tables {
 public:
  /// Opens the store, if it exists. To train, it must be one that `train` made.
  stored_tables(const command_options& options, bool trains);

  stored_tables(const command_options& options, const table_file& in_place);

  [[nodiscard]] bool is_new() const { return !rows_; }

  /// Makes a new store of a file's tables, or of seeded ones of those shapes, a slice at a time.
  void fill(const cpu::executor& exec, const table_set& source);

  /// Refuses flags that ask for something else than the store has, and a file of other rows.
  void check_agrees(const cpu::executor& exec, const table_set& from_file) const;

  /// Refuses shapes other than the store's.
  void check_shapes(std::span<const workload::table_shape> asked) const;

  /// Whether the store exists, and its rows have ids of their own, as generated ones have not.
  [[nodiscard]] bool has_real_tables() const;

  /// A virtual table gets the rows that the flags give.
  [[nodiscard]] table_set shapes() const;

  /// Copies these rows of each table.
  void take_excerpts(std::vector<std::vector<std::int64_t>> ids);
  [[nodiscard]] const std::vector<excerpt>& excerpts() const { return excerpts_; }

  [[nodiscard]] const std::shared_ptr<storage::row_store>& rows() const { return rows_; }
  [[nodiscard]] std::int64_t first_step() const { return first_step_; }

  void describe(report& out) const;

 private:
  [[nodiscard]] storage::schema schema_for(const table_set& source) const;
  void check_trainable(const storage::schema& tables) const;
  void check_rows(const cpu::executor& exec, const table_set& from_file) const;

  const command_options& options_;
  bool trains_;
  std::shared_ptr<storage::row_store> rows_;
  std::unique_ptr<store_claim>
      claim_;  ///< It ends first, while no other writer can open the store.
  std::vector<excerpt> excerpts_;
  std::int64_t first_step_ = 0;
  double fill_seconds_ = 0;
};

}  // namespace rowpool::bench
