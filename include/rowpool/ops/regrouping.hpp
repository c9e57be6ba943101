#pragma once

// Which blocks of columns go where. Making one allocates; it belongs to no device, and threads may
// share it.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <rowpool/core/detail/internals.hpp>
#include <rowpool/core/index_span.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/ops/detail/regrouping_state.hpp>

namespace rowpool::ops {

/// Some consecutive columns of an input, with a name.
struct keyed_block {
  std::string key;
  std::int64_t width = 0;
};

/// A plan for `regroup`, from `make_regrouping` or `make_permutation`.
class regrouping {
 public:
  /// The columns of each input.
  [[nodiscard]] std::span<const std::int64_t> input_widths() const { return state_.input_widths; }
  /// The columns of each output.
  [[nodiscard]] std::span<const std::int64_t> output_widths() const { return state_.output_widths; }

 private:
  friend struct rowpool::detail::internals;

  detail::regrouping_state state_;
};

/// Plans a regrouping. Each input has some blocks side by side. Each output has the blocks of its
/// keys, which may repeat or be left out.
ROWPOOL_COMPILED result<regrouping> make_regrouping(
    const std::vector<std::vector<keyed_block>>& inputs,
    const std::vector<std::vector<std::string>>& outputs);

/// Plans a regrouping of one input with blocks of these `widths`, and one output whose block i is
/// its block `permute[i]`. Both are in host memory.
ROWPOOL_COMPILED result<regrouping> make_permutation(index_span widths, index_span permute);

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/regrouping.ipp>
#endif
