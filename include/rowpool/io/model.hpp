#pragma once

// docs/import.md describes how models are exported and opened, and docs/files.md how they are
// stored.

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/io/tables.hpp>
#include <rowpool/lookup/live_plan.hpp>
#include <rowpool/lookup/lookup.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/tables/quantize.hpp>

namespace rowpool::io {

/// A feature of a model.
struct named_feature {
  std::string name;            ///< The name of its output, unique in the model.
  rowpool::feature feature{};  ///< Its `table` is an index into the model's tables.
  /// Names the bags that it reads, which other features may read too. An empty one is saved as
  /// `name`.
  std::string input{};
  bool sequence = false;  ///< Whether it is meant for `sequence_lookup`. No call reads this.
};

/// Where an opened model keeps its tables. By default it has its own copy, on the executor's
/// device.
struct model_options {
  /// Reads every page of a mapped model now, so that no lookup has to wait for the disk. A copy has
  /// been read in any case.
  bool prefault = false;
  /// Reads every page now, and keeps them from being evicted. Fails with `out_of_memory` if the
  /// system refuses. Only for the CPU.
  bool lock = false;
  /// Insists on a copy, so that `map` is refused.
  bool repack = false;
  /// The layout of the copy.
  table_options packing{};
  /// Leaves the tables in the file, which may then be larger than memory. They take no updates, and
  /// nothing may write into the file. Only for the CPU.
  bool map = false;
};

namespace detail {
struct model_contents;
}

/// Named tables and features with their plan, made by `open_model`. Copies share it, and any number
/// of threads may use it.
class ROWPOOL_API model {
 public:
  /// A plan with the tables and features in the order of `tables()` and `features()`. It keeps the
  /// tables' memory alive, so a copy of it may outlive the model.
  [[nodiscard]] const rowpool::plan& plan() const& { return plan_; }
  [[nodiscard]] rowpool::plan plan() const&& { return plan_; }

  /// The tables, in the memory of the plan's device. They are valid for as long as the model or its
  /// plan lives, or until a live plan changes their keys. That plan's `tables()` then has them.
  [[nodiscard]] std::span<const named_table> tables() const;

  /// The tables for a swap, or for a live plan with features of your own. Each keeps its memory
  /// alive, and knows which delta comes next.
  [[nodiscard]] std::vector<live_table> live_tables() const;

  /// The features in the order of a request, with every `column` and `input` filled in.
  [[nodiscard]] std::span<const named_feature> features() const;

  /// The index in `tables()` of the table of that name. The error lists the model's tables.
  [[nodiscard]] result<std::size_t> find_table(std::string_view name) const;

  /// The index in `features()` of the feature of that name. The error lists the model's features.
  [[nodiscard]] result<std::size_t> find_feature(std::string_view name) const;

 private:
  friend struct rowpool::detail::internals;

  explicit model(std::shared_ptr<const detail::model_contents> opened);

  std::shared_ptr<const detail::model_contents> state_;
  rowpool::plan plan_;
};

/// Opens a model for the executor's device. Unless `options` ask for a mapping, it reads the tables
/// and lets go of the file. One that is damaged, or written to meanwhile, is a `bad_file` error.
ROWPOOL_API result<model> open_model(const any_executor& exec, const std::filesystem::path& path,
                                     const model_options& options = {});

/// A live plan with the model's features, which keeps the model's memory alive. Updates write into
/// the model's tables, so no other plan may read them meanwhile, not even `model::plan()`, which is
/// refused once keys have changed. What a table with keys outgrows is freed once the model is gone
/// too.
ROWPOOL_API result<live_plan> make_live_plan(const any_executor& exec, const model& opened);

/// Writes a model, atomically and in bounded memory, if `make_plan` would accept it. The file is
/// also one of tables, which `view_table` opens.
ROWPOOL_API status save_model(const std::filesystem::path& path,
                              std::span<const named_table> tables,
                              std::span<const named_feature> features);

}  // namespace rowpool::io
