#pragma once

// docs/import.md describes how models are exported and opened, and docs/files.md how they are
// stored.

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <rowpool/io/tables.hpp>
#include <rowpool/live.hpp>
#include <rowpool/plan.hpp>
#include <rowpool/quantize.hpp>

namespace rowpool::io {

/// A feature of a model.
struct named_feature {
  std::string name;            ///< Of its output. No two are the same.
  rowpool::feature feature{};  ///< Its `table` counts in the model's tables.
  /// Names the bags that it reads, which other features may read too. If saved empty, `name`.
  std::string input{};
};

/// Where an opened model keeps its tables. On a GPU they are always repacked and resident.
struct model_options {
  /// Reads every page now, so that no lookup has to wait for the disk.
  bool prefault = false;
  /// Also keeps the pages from being evicted. Fails with `out_of_memory` if the system refuses.
  bool lock = false;
  /// Copies the tables into memory of the model's own, on huge pages, and lets go of the file.
  bool repack = false;
  /// The layout of repacked tables.
  table_options packing{};
};

class model;

namespace detail {

/// What opening needs of an executor, so that this library links no back end. It has one copy.
struct model_back_end {
  std::function<result<plan>(std::vector<table_view>, std::vector<feature>)> make_plan{};
  std::function<status(const table_view&, const mutable_table_view&)> copy_on_host{};
  std::function<result<table>(const table_view&)> copy_to_device{};
};

ROWPOOL_API result<model> open_model(const model_back_end& back_end,
                                     const std::filesystem::path& path,
                                     const model_options& options);

}  // namespace detail

/// Named tables and features with their plan, made by `open_model`. Copies share it, and any number
/// of threads may use it.
class ROWPOOL_API model {
 public:
  /// Has the tables and features in the order below. It keeps the tables' memory alive, so a copy
  /// of it may outlive the model.
  [[nodiscard]] const rowpool::plan& plan() const { return plan_; }

  /// In the memory of the plan's device.
  [[nodiscard]] std::span<const named_table> tables() const;

  /// The same, for a live plan with features of your own. See `make_live_plan` below.
  [[nodiscard]] std::vector<live_table> live_tables() const;

  /// In the order of a request, with every `column` and `input` filled in.
  [[nodiscard]] std::span<const named_feature> features() const;

  /// A place in `tables()` or `features()`. The error lists the names that there are.
  [[nodiscard]] result<std::size_t> find_table(std::string_view name) const;
  [[nodiscard]] result<std::size_t> find_feature(std::string_view name) const;

 private:
  struct contents;
  friend result<model> detail::open_model(const detail::model_back_end& back_end,
                                          const std::filesystem::path& path,
                                          const model_options& options);
  explicit model(std::shared_ptr<const contents> opened);

  std::shared_ptr<const contents> contents_;
  rowpool::plan plan_;
};

/// Opens a model for the executor's device. On the CPU the file is mapped and, unless `options` ask
/// for it, no row is read or copied. A damaged file is a `bad_file` error.
template <executor Executor>
result<model> open_model(const Executor& exec, const std::filesystem::path& path,
                         const model_options& options = {}) {
  detail::model_back_end back_end;
  back_end.make_plan = [&](std::vector<table_view> tables, std::vector<feature> features) {
    return make_plan(exec, std::move(tables), std::move(features));
  };
  // A back end with memory of its own has this function beside its executor.
  if constexpr (requires { copy_to_device(exec, table_view()); }) {
    back_end.copy_to_device = [&](const table_view& from) {
      return copy_to_device(exec, from, options.packing);
    };
  } else {
    back_end.copy_on_host = [&](const table_view& from, const mutable_table_view& to) {
      return quantize_into(exec, from, to);
    };
  }
  return detail::open_model(back_end, path, options);
}

/// A live plan with the model's features. It borrows the tables, so the model must outlive it.
/// Repacked ones take updates, and `model::plan()` must then not be run. Mapped ones can only be
/// swapped out.
template <executor Executor>
result<live_plan> make_live_plan(const Executor& exec, const model& opened) {
  const std::span<const feature> features = opened.plan().features();
  return rowpool::make_live_plan(exec, opened.live_tables(), {features.begin(), features.end()});
}

/// Writes a model, atomically and in bounded memory, if `make_plan` would accept it. The file is
/// also one of tables, which `view_table` opens.
ROWPOOL_API status save_model(const std::filesystem::path& path,
                              std::span<const named_table> tables,
                              std::span<const named_feature> features);

}  // namespace rowpool::io
