#pragma once

// The tables that training changes, with their optimizer state.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <rowpool/core/detail/overlap.hpp>
#include <rowpool/core/detail/pages.hpp>
#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/train/detail/grouped.hpp>

namespace rowpool {

/// A table of a trainer. Owns nothing.
class trained_table {
 public:
  /// FP32, FP16 or BF16 weights. `state` is [rows, `Optimizer::state.columns(width)`], and starts
  /// as zeros. Leave it out if the optimizer has none.
  trained_table(const mutable_table_view& weights, tensor_view<float, 2> state = {})
      : weights_(weights), state_(state) {}

  /// A table in any format that is looked up and never changed.
  static trained_table frozen(const table_view& weights) {
    trained_table made({});
    made.weights_ = weights;
    made.frozen_ = true;
    return made;
  }

  /// For tiered tables; not part of the API. These rows are the slots of a cache, which several
  /// tables may share, and slot i holds row `ids[i]`.
  [[nodiscard]] trained_table in_slots(const std::int64_t* ids) const {
    trained_table made = *this;
    made.ids_ = ids;
    return made;
  }
  [[nodiscard]] const std::int64_t* slot_ids() const { return ids_; }

  [[nodiscard]] const table_view& weights() const { return weights_; }
  [[nodiscard]] const tensor_view<float, 2>& state() const { return state_; }
  [[nodiscard]] bool is_frozen() const { return frozen_; }

 private:
  table_view weights_;
  tensor_view<float, 2> state_;
  const std::int64_t* ids_ = nullptr;
  bool frozen_ = false;
};

namespace detail::train {

struct trainer_state {
  plan forward;
  std::vector<trained_table> given;
  std::vector<table_entry> tables;
  std::vector<feature_entry> features;
  std::vector<std::int32_t> places;  ///< Of each given table among `tables`.
  bool has_max = false;
  bool in_slots = false;  ///< Whether its rows are those of a cache.
  grouped
      blank{};  ///< What every grouping starts from, with pointers that the executor can follow.
  shared_bytes device_copy;
};

inline status check_trained(const trained_table& given) {
  const table_view& weights = given.weights();
  const tensor_view<float, 2>& state = given.state();
  if (!takes_any_value(weights.layout.format)) {
    return invalid("it is ", to_string(weights.layout.format),
                   "; expected fp32, fp16 or bf16, or a frozen table");
  }
  ROWPOOL_TRY(check_table(weights, access::write));
  const int bytes = bits_per_value(weights.layout.format) / 8;
  if (!is_aligned(weights.data, static_cast<std::size_t>(bytes)) ||
      weights.row_stride % bytes != 0) {
    return invalid("its rows are not aligned to their ", bytes, "-byte values");
  }
  if (state.shape[1] == 0) {
    return {};
  }
  constexpr std::int64_t most = std::int64_t{1} << 40;
  if (state.shape[0] != weights.rows || state.shape[1] < 0 || state.shape[1] > most ||
      magnitude(state.strides[0]) > most || (state.strides[1] != 1 && state.shape[1] > 1)) {
    return invalid("its state is ", state.shape[0], " x ", state.shape[1],
                   "; expected a row-major matrix of ", weights.rows, " rows");
  }
  ROWPOOL_TRY(
      check_stride("state", 4 * state.strides[0], 4 * state.shape[1], weights.rows, access::write));
  return check_array("its state", state.data, weights.rows, sizeof(float));
}

/// Refuses trained tables whose weights or states share memory. Those in one cache's slots do.
inline status check_apart(std::span<const trained_table> tables) {
  std::vector<strided_bytes> arrays;
  for (std::size_t t = 0; t < tables.size(); ++t) {
    if (const trained_table& each = tables[t]; !each.is_frozen() && each.slot_ids() == nullptr) {
      const table_view& weights = each.weights();
      const tensor_view<float, 2>& state = each.state();
      arrays.emplace_back(t, weights.data, weights.rows, row_bytes(weights.layout, weights.width),
                          weights.row_stride);
      arrays.emplace_back(t, state.data, weights.rows, 4 * state.shape[1], 4 * state.strides[0]);
    }
  }
  const auto found = find_overlap(std::move(arrays));
  return !found ? status{}
         : found->first == found->second
             ? invalid("table ", found->first, " overlaps its own state")
             : invalid("tables ", found->first, " and ", found->second,
                       " have the same rows or state; expected one table that features share");
}

/// Numbers the rows, and refuses tables that cannot be trained.
inline status arrange_tables(trainer_state& made) {
  key next = 0;
  made.places.resize(made.given.size());
  for (const bool frozen : {false, true}) {
    made.blank.trained_keys = next;
    for (std::size_t t = 0; t < made.given.size(); ++t) {
      const trained_table& each = made.given[t];
      const table_view& weights = each.weights();
      if (each.is_frozen() != frozen) {
        continue;
      }
      ROWPOOL_TRY(about(frozen ? status{} : check_trained(each), "table ", t));
      if (static_cast<key>(weights.rows) > (key{1} << 58) - next) {
        return invalid("the tables have more than 2^58 rows");
      }
      made.places[t] = static_cast<std::int32_t>(made.tables.size());
      made.tables.push_back({weights, each.state().data, each.state().strides[0], next,
                             made.blank.dense_size, static_cast<std::int64_t>(t), each.slot_ids()});
      made.in_slots = made.in_slots || each.slot_ids() != nullptr;
      next += static_cast<key>(weights.rows);
      made.blank.dense_size += frozen ? 0 : weights.rows * weights.width;
      made.blank.widest = std::max(made.blank.widest, weights.width);
    }
  }
  made.blank.all_keys = next;
  made.blank.key_bits = static_cast<std::int32_t>(std::bit_width(next + 1));
  made.blank.table_count = static_cast<std::int32_t>(made.tables.size());
  return check_apart(made.given);
}

}  // namespace detail::train

/// A plan whose tables can be trained, made by `make_trainer`. Copies share it. It borrows its
/// tables' memory, and belongs to a device.
class trainer {
 public:
  /// A placeholder, which calls refuse.
  trainer() = default;

  /// For the library; not part of the API.
  explicit trainer(std::shared_ptr<const detail::train::trainer_state> prepared)
      : state_(std::move(prepared)) {}

  /// For the lookups.
  [[nodiscard]] const plan& forward() const { return shown().forward; }
  [[nodiscard]] std::span<const trained_table> tables() const { return shown().given; }

  /// Gradients lay the tables that are not frozen end to end. These give where one starts: among
  /// the rows of a sparse gradient, and the values of a dense one. Unchecked.
  [[nodiscard]] std::int64_t first_row(int table) const {
    return static_cast<std::int64_t>(entry(table).first_key);
  }
  [[nodiscard]] std::int64_t first_value(int table) const { return entry(table).first_value; }

  /// The values of a dense gradient, and the columns of a sparse one.
  [[nodiscard]] std::int64_t dense_size() const { return shown().blank.dense_size; }
  [[nodiscard]] std::int64_t sparse_width() const { return shown().blank.widest; }

  /// For back ends; not part of the API.
  [[nodiscard]] const std::shared_ptr<const detail::train::trainer_state>& state() const {
    return state_;
  }

 private:
  [[nodiscard]] const detail::train::trainer_state& shown() const {
    static const detail::train::trainer_state nothing;
    return state_ ? *state_ : nothing;
  }

  [[nodiscard]] const detail::train::table_entry& entry(int table) const {
    return state_->tables.data()[state_->places.data()[table]];
  }

  std::shared_ptr<const detail::train::trainer_state> state_;
};

/// As `make_plan`. It refuses trained tables whose weights or states overlap.
template <executor Executor>
result<trainer> make_trainer(const Executor& exec, std::vector<trained_table> tables,
                             std::vector<feature> features) {
  auto made = std::make_shared<detail::train::trainer_state>();
  std::vector<table_view> views(tables.size());
  std::ranges::transform(tables, views.begin(), &trained_table::weights);
  const result<plan> forward = make_plan(exec, std::move(views), std::move(features));
  ROWPOOL_TRY(forward.status());
  made->forward = *forward;
  made->given = std::move(tables);
  ROWPOOL_TRY(detail::train::arrange_tables(*made));
  for (const feature& each : forward->features()) {
    made->features.push_back({made->places.data()[each.table], each.pooling,
                              each.weighting != weighting::ignore,
                              each.weighting == weighting::normalize,
                              each.padding_index.has_value(), each.padding_index.value_or(pruned)});
    made->has_max = made->has_max || each.pooling == pooling::max;
  }
  made->blank.tables = made->tables.data();
  made->blank.features = made->features.data();
  ROWPOOL_TRY(detail::training_backend<Executor>::prepare(exec, *made));
  return trainer(std::move(made));
}

/// A trainer with one summed feature for each table.
template <executor Executor>
result<trainer> make_trainer(const Executor& exec, std::vector<trained_table> tables) {
  const std::size_t count = tables.size();
  return make_trainer(exec, std::move(tables), detail::one_feature_each(count));
}

}  // namespace rowpool
