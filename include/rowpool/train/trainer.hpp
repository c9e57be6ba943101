#pragma once

// The tables that training changes, with their optimizer state.

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/train/detail/trainer_state.hpp>
#include <rowpool/train/trained_table.hpp>

namespace rowpool {

/// A plan whose tables can be trained, made by `make_trainer`. Copies share it. It borrows its
/// tables' memory, and belongs to a device.
class trainer {
 public:
  /// A placeholder, which calls refuse.
  trainer() = default;

  /// The plan to give lookups.
  [[nodiscard]] const plan& forward() const { return shown().forward; }

  /// The tables that the trainer was made with.
  [[nodiscard]] std::span<const trained_table> tables() const { return shown().given; }

  /// Gradients lay the tables that are not frozen end to end. This is where one starts among the
  /// rows of a sparse gradient, where a hashed table has room to grow. Unchecked.
  [[nodiscard]] std::int64_t first_row(int table) const { return entry(table).first_row; }
  /// Where a table starts among the values of a dense gradient. Unchecked.
  [[nodiscard]] std::int64_t first_value(int table) const { return entry(table).first_value; }

  /// The values of a dense gradient.
  [[nodiscard]] std::int64_t dense_size() const { return shown().blank.dense_size; }
  /// The columns of a sparse gradient.
  [[nodiscard]] std::int64_t sparse_width() const { return shown().blank.widest; }

 private:
  friend struct detail::internals;

  explicit trainer(std::shared_ptr<const detail::train::trainer_state> prepared)
      : state_(std::move(prepared)) {}

  [[nodiscard]] const detail::train::trainer_state& shown() const {
    static const detail::train::trainer_state nothing;
    return state_ ? *state_ : nothing;
  }

  [[nodiscard]] const detail::train::table_entry& entry(int table) const {
    return state_->tables.data()[state_->places.data()[table]];
  }

  std::shared_ptr<const detail::train::trainer_state> state_;
};

/// The same table with a record of which rows updates change, so that deltas can be published. Give
/// the result to trainers and checkpoints. The record takes a bit for each row on the executor's
/// device, and up to 32 bytes on the host for each row that has changed. Rows that you write
/// yourself are not in it.
ROWPOOL_COMPILED result<trained_table> track_changes(const any_executor& exec, trained_table table);

/// Checks tables and features as `make_plan` does, and also refuses trained tables whose weights or
/// states overlap. The tables' memory must outlive the trainer.
ROWPOOL_COMPILED result<trainer> make_trainer(const any_executor& exec,
                                              std::vector<trained_table> tables,
                                              std::vector<feature> features);

/// Makes a trainer with one summed feature for each table.
ROWPOOL_COMPILED result<trainer> make_trainer(const any_executor& exec,
                                              std::vector<trained_table> tables);

}  // namespace rowpool

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/train/detail/trainer.ipp>
#endif
