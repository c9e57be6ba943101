#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/formats/table_view.hpp>
#include <rowpool/lookup/detail/plan_state.hpp>
#include <rowpool/lookup/feature.hpp>

namespace rowpool {

/// Tables and features with their kernels chosen, made by `make_plan`.
///
/// A plan never changes. Copies share it, and any number of threads may run it at once. It borrows
/// its tables' memory, and belongs to a device rather than to a thread or stream.
class plan {
 public:
  /// A placeholder, which lookups refuse.
  plan() = default;

  /// The tables that the plan was made with.
  [[nodiscard]] std::span<const table_view> tables() const { return shape().tables; }

  /// The features, with every `column` filled in.
  [[nodiscard]] std::span<const feature> features() const { return shape().features; }

  /// The columns of pooled output.
  [[nodiscard]] std::int64_t width() const { return shape().width; }
  /// The bytes of a row of pooled INT8 output.
  [[nodiscard]] std::int64_t int8_width() const {
    return width() + detail::int8_output_extra * shape().feature_count();
  }

  /// The columns of sequence output: the width of the widest feature.
  [[nodiscard]] std::int64_t sequence_width() const { return shape().widest; }

  /// The output elements of one bag of each feature, for a `vbe_lookup`.
  [[nodiscard]] std::span<const std::int64_t> feature_widths() const { return shape().widths; }
  /// The same for INT8 output.
  [[nodiscard]] std::span<const std::int64_t> int8_feature_widths() const {
    return shape().int8_widths;
  }

  /// A line for each feature that names its table, its kernels and how it prefetches. For people:
  /// the wording may change.
  [[nodiscard]] ROWPOOL_COMPILED std::string describe() const;

  /// The status of the lookup or the scoring that wrote `fault`. Unlike `fault_record::to_status`,
  /// it has the names of a model's feature and table.
  status explain(const fault_record& fault) const { return shape().explain(fault); }

 private:
  friend struct detail::internals;

  explicit plan(std::shared_ptr<const detail::plan_state> prepared) : state_(std::move(prepared)) {}

  [[nodiscard]] const detail::plan_shape& shape() const {
    static const detail::plan_shape nothing;
    return state_ ? state_->shape : nothing;
  }

  std::shared_ptr<const detail::plan_state> state_;
  std::optional<detail::prefetch_style> tuning_;  ///< What `tune` chose.
};

/// Checks tables and features, and chooses their kernels for the executor's device. Features may
/// share tables, in any order. The tables' memory must outlive the plan; it is not read here.
ROWPOOL_COMPILED result<plan> make_plan(const any_executor& exec, std::vector<table_view> tables,
                                        std::vector<feature> features);

/// Makes a plan with one summed feature for each table.
ROWPOOL_COMPILED result<plan> make_plan(const any_executor& exec, std::vector<table_view> tables);

namespace detail {

/// The end of a feature's line in `plan::describe`.
ROWPOOL_COMPILED std::string describe_kernels(const plan& plan, std::size_t feature);

}  // namespace detail

}  // namespace rowpool

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/lookup/detail/plan.ipp>
#endif
