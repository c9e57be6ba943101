#pragma once

// What an optimizer is: a trivially copyable type with a `name`, a `state` layout, and a `rule`
// that gives the update of one row. docs/training.md shows how to write one.

#include <cmath>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <rowpool/core/detail/config.hpp>

namespace rowpool {

/// What changes from step to step. It lives where the executor can reach it, so that a captured
/// graph can count its own steps.
struct training_step {
  std::int64_t count = 0;  ///< Of the updates so far. A rule sees it with its own counted.
  float learning_rate = 0.01F;
};

/// A row's FP32 state is `per_column` arrays as long as the row, and then `per_row` values.
struct state_layout {
  int per_column = 0;
  int per_row = 0;

  /// The floats of state for a row of this width.
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr std::int64_t columns(std::int64_t width) const {
    return per_column * width + per_row;
  }
};

/// What `update` takes.
template <class T>
concept optimizer = std::is_trivially_copyable_v<T> && requires(const T& each, training_step now) {
  std::string_view(T::name);
  state_layout(T::state);
  each.rule(now);
};

/// The square root, on either back end. A host loop over it vectorizes under -fno-math-errno.
ROWPOOL_HOST_DEVICE inline float root(float value) { return sqrtf(value); }

}  // namespace rowpool
