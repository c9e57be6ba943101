#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/formats/table_view.hpp>
#include <rowpool/lookup/feature.hpp>

namespace rowpool {

class request;

namespace detail {

/// The scale and bias behind each row of INT8 output.
inline constexpr std::int64_t int8_output_extra = 8;

/// What a plan says, whatever its back end.
struct plan_shape {
  std::vector<table_view> tables;
  std::vector<feature> features;  ///< With every `column` filled in.
  std::vector<std::int64_t> widths;
  std::vector<std::int64_t> int8_widths;
  std::vector<std::int64_t> int8_columns;
  std::int64_t width = 0;
  std::int64_t widest = 0;

  [[nodiscard]] int feature_count() const { return static_cast<int>(features.size()); }
};

/// Where a plan runs: here, or on the CUDA device of a number from 0 up.
inline constexpr int host_device = -1;

/// What calls ask of tiered tables, whose plan reads the slots of their cache.
class ROWPOOL_API slot_keeper {
 public:
  slot_keeper() = default;
  slot_keeper(const slot_keeper&) = delete;
  slot_keeper& operator=(const slot_keeper&) = delete;
  virtual ~slot_keeper() = default;

  /// The number of the held batch whose slots are the request's indices, or 0 if it has no indices.
  [[nodiscard]] virtual result<std::int64_t> batch_of(const request& input) const = 0;
  [[nodiscard]] virtual bool is_held(std::int64_t batch) const = 0;
  /// Keeps the slots of the held batches until a CUDA stream has run what it has now.
  virtual status keep_for(void* stream) const = 0;
};

/// Each back end derives its prepared kernels from this.
struct plan_state {
  plan_state(plan_shape checked, int runs_on) : shape(std::move(checked)), device(runs_on) {}
  plan_state(const plan_state&) = delete;
  plan_state& operator=(const plan_state&) = delete;
  virtual ~plan_state() = default;

  /// Names the kernels chosen for a feature.
  [[nodiscard]] virtual std::string describe(std::size_t feature) const = 0;

  /// Refuses a call that would run anywhere else.
  [[nodiscard]] status check_device(int caller) const {
    const auto name = [](int number) {
      return number == host_device ? std::string("the CPU") : concat("CUDA device ", number);
    };
    return caller == device
               ? status{}
               : invalid("the plan was made for ", name(device), " and this call is for ",
                         name(caller), "; expected the same");
  }

  plan_shape shape;
  int device;
  std::shared_ptr<const slot_keeper> slots;  ///< Null unless the tables are tiered.
};

/// Refuses features that overlap, and finds where each lies in a row of INT8 output.
inline status arrange_columns(plan_shape& shape) {
  std::vector<std::size_t> order(shape.features.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  // Under Clang, GCC 12's stable_sort would give callers a warning.
  std::ranges::sort(order, {},
                    [&](std::size_t f) { return std::pair(shape.features[f].column, f); });
  shape.int8_columns.resize(order.size());
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    const std::size_t f = order[rank];
    const std::int64_t column = *shape.features[f].column;
    if (column < shape.width) {
      return invalid("feature ", f, " starts at column ", column, ", inside feature ",
                     order[rank - 1], ", which ends at ", shape.width);
    }
    shape.int8_columns[f] = column + int8_output_extra * static_cast<std::int64_t>(rank);
    shape.width = column + shape.widths[f];
  }
  return {};
}

inline result<plan_shape> make_plan_shape(std::vector<table_view> tables,
                                          std::vector<feature> features) {
  plan_shape shape;
  shape.tables = std::move(tables);
  shape.features = std::move(features);
  for (std::size_t t = 0; t < shape.tables.size(); ++t) {
    ROWPOOL_TRY(about(check_table(shape.tables[t]), "table ", t));
  }
  std::int64_t next_column = 0;
  for (feature& each : shape.features) {
    ROWPOOL_TRY(about(check_feature(each, shape.tables.size()), "feature ", shape.widths.size()));
    const std::int64_t width = shape.tables[static_cast<std::size_t>(each.table)].width;
    each.column = each.column.value_or(next_column);
    next_column = *each.column + width;
    shape.widths.push_back(width);
    shape.int8_widths.push_back(width + int8_output_extra);
    shape.widest = std::max(shape.widest, width);
  }
  ROWPOOL_TRY(arrange_columns(shape));
  return shape;
}

inline std::vector<feature> one_feature_each(std::size_t tables) {
  std::vector<feature> features(tables);
  for (std::size_t f = 0; f < tables; ++f) {
    features[f].table = static_cast<int>(f);
  }
  return features;
}

}  // namespace detail

/// Tables and features with their kernels chosen, made by `make_plan`.
///
/// A plan never changes. Copies share it, and any number of threads may run it at once. It borrows
/// its tables' memory, and belongs to a device rather than to a thread or stream.
class plan {
 public:
  /// A placeholder, which lookups refuse.
  plan() = default;

  /// For the library; not part of the API.
  explicit plan(std::shared_ptr<const detail::plan_state> prepared) : state_(std::move(prepared)) {}

  [[nodiscard]] std::span<const table_view> tables() const { return shape().tables; }

  /// The features, with every `column` filled in.
  [[nodiscard]] std::span<const feature> features() const { return shape().features; }

  /// The columns of pooled output, and the bytes of a row of pooled INT8 output.
  [[nodiscard]] std::int64_t width() const { return shape().width; }
  [[nodiscard]] std::int64_t int8_width() const {
    return width() + detail::int8_output_extra * shape().feature_count();
  }

  /// The columns of sequence output: the width of the widest feature.
  [[nodiscard]] std::int64_t sequence_width() const { return shape().widest; }

  /// The output elements of one bag of each feature, as floats and as INT8, for a `vbe_lookup`.
  [[nodiscard]] std::span<const std::int64_t> feature_widths() const { return shape().widths; }
  [[nodiscard]] std::span<const std::int64_t> int8_feature_widths() const {
    return shape().int8_widths;
  }

  /// A line for each feature that names its table and kernels. For people: the wording may change.
  [[nodiscard]] std::string describe() const {
    std::string text;
    for (std::size_t f = 0; f < features().size(); ++f) {
      const feature& each = features()[f];
      const table_view& rows = tables()[static_cast<std::size_t>(each.table)];
      text += detail::concat("feature ", f, ": table ", each.table, " (", rows.rows, " x ",
                             rows.width, " ", to_string(rows.layout.format), "), ",
                             detail::name_of(each.pooling, detail::pooling_names), ", ",
                             state_->describe(f), "\n");
    }
    return text;
  }

  /// For back ends; not part of the API.
  [[nodiscard]] const detail::plan_state* state() const { return state_.get(); }

 private:
  [[nodiscard]] const detail::plan_shape& shape() const {
    static const detail::plan_shape nothing;
    return state_ ? state_->shape : nothing;
  }

  std::shared_ptr<const detail::plan_state> state_;
};

/// Checks tables and features, and chooses their kernels for the executor's device. Features may
/// share tables, in any order. The tables' memory must outlive the plan; it is not read here.
template <executor Executor>
result<plan> make_plan(const Executor& exec, std::vector<table_view> tables,
                       std::vector<feature> features) {
  auto shape = detail::make_plan_shape(std::move(tables), std::move(features));
  ROWPOOL_TRY(shape.status());
  return detail::backend<Executor>::prepare(exec, std::move(*shape));
}

/// A plan with one summed feature for each table.
template <executor Executor>
result<plan> make_plan(const Executor& exec, std::vector<table_view> tables) {
  const std::size_t count = tables.size();
  return make_plan(exec, std::move(tables), detail::one_feature_each(count));
}

}  // namespace rowpool
