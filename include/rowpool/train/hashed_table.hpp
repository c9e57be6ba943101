#pragma once

// Tables in memory that are keyed by any 64-bit ids, and grow as they are trained. docs/ids.md
// shows how.

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <rowpool/lookup/request.hpp>
#include <rowpool/lookup/vbe_layout.hpp>
#include <rowpool/train/hashed_spec.hpp>
#include <rowpool/train/trainer.hpp>

namespace rowpool {

namespace detail::train {
class hashed_state;
}

/// Owns its rows, their optimizer state and their index, and tracks its changes. Copies share it.
///
/// `admit`, `erase` and `io::load_checkpoint` may move it in memory. No other call may use it
/// meanwhile. Its trainers follow, but calls refuse the groupings and the copies of `forward()`
/// from before a move, and graphs must be captured again. A sparse gradient outlasts a move. It
/// names rows and not ids, so apply it before an `erase`.
class hashed_table {
 public:
  /// An empty table on the executor's device.
  ROWPOOL_COMPILED static result<hashed_table> make(const any_executor& exec,
                                                    const hashed_spec& spec);

  /// For `make_trainer` and checkpoints, which then share the table.
  ROWPOOL_COMPILED operator trained_table() const;

  /// The ids that have a row.
  [[nodiscard]] ROWPOOL_COMPILED std::int64_t size() const;

  /// Those ids, ascending as signed values.
  [[nodiscard]] ROWPOOL_COMPILED std::vector<std::int64_t> ids() const;

  /// The rows with their index, until the table moves. It has spare rows, which no id reads.
  [[nodiscard]] ROWPOOL_COMPILED table_view view() const;

  /// Makes ids unknown again, and returns how many had a row. They are in host memory.
  [[nodiscard]] ROWPOOL_COMPILED result<std::int64_t> erase(const any_executor& exec,
                                                            index_span ids) const;

 private:
  explicit hashed_table(std::shared_ptr<detail::train::hashed_state> made)
      : state_(std::move(made)) {}

  std::shared_ptr<detail::train::hashed_state> state_;
};

/// What `admit` did.
struct admitted {
  std::int64_t rows = 0;  ///< That are new.
  bool moved = false;     ///< Whether a table moved in memory.
};

/// Counts the ids of a request that the trainer's hashed tables lack, and gives a row to each that
/// has been seen often enough. Call it before the step's lookup. It may allocate, and waits for the
/// executor's stream. The request is in the memory of the host or of the executor's device.
ROWPOOL_COMPILED result<admitted> admit(const any_executor& exec, const trainer& trainer,
                                        const request& input);
ROWPOOL_COMPILED result<admitted> admit(const any_executor& exec, const trainer& trainer,
                                        const request& input, const vbe_part& part);

}  // namespace rowpool

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/train/detail/hashed_table.ipp>
#endif
