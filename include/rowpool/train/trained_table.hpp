#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <rowpool/core/detail/internals.hpp>
#include <rowpool/core/tensor_view.hpp>
#include <rowpool/formats/table_view.hpp>

namespace rowpool {

namespace detail::train {
class change_record;
struct trainer_state;

/// The memory of a table that grows.
struct moving_rows {
  table_view weights;
  tensor_view<float, 2> state;
  std::vector<std::weak_ptr<trainer_state>> trainers;  ///< That must follow when it moves.
};
}  // namespace detail::train

/// A table of a trainer. It borrows its memory, unless it is a `hashed_table`.
class trained_table {
 public:
  /// FP32, FP16 or BF16 weights. `state` is [rows, `Optimizer::state.columns(width)`], and starts
  /// as zeros. Leave it out if the optimizer has none.
  trained_table(const mutable_table_view& weights, tensor_view<float, 2> state = {})
      : weights_(weights), optimizer_state_(state) {}

  /// A table in any format that is looked up and never changed.
  static trained_table frozen(const table_view& weights) {
    trained_table made({});
    made.weights_ = weights;
    made.frozen_ = true;
    return made;
  }

  /// The rows, wherever they are now.
  [[nodiscard]] const table_view& weights() const {
    return state_.hashed ? state_.hashed->weights : weights_;
  }
  /// The optimizer's state, with a row for each of those.
  [[nodiscard]] const tensor_view<float, 2>& state() const {
    return state_.hashed ? state_.hashed->state : optimizer_state_;
  }
  /// Whether updates leave it alone.
  [[nodiscard]] bool is_frozen() const { return frozen_; }

 private:
  friend struct detail::internals;

  struct placement {
    /// Null unless the rows are the slots of a cache, which several tables may share. Then slot i
    /// holds row `slot_ids[i]`.
    const std::int64_t* slot_ids = nullptr;
    std::shared_ptr<detail::train::change_record> changes{};
    std::shared_ptr<detail::train::moving_rows> hashed{};
  };

  table_view weights_;
  tensor_view<float, 2> optimizer_state_;
  placement state_;
  bool frozen_ = false;
};

}  // namespace rowpool
