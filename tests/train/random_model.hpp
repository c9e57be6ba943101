#pragma once

// A random model that takes random steps, each of which the reference judges.

#include "src/reference/training.hpp"
#include "tests/train/rig.hpp"

namespace rowpool::test {

/// How a step's gradient reaches the optimizer.
enum class route { fused, sparse, dense };

class random_model {
 public:
  random_model(rig& on, std::uint64_t seed, std::int64_t most_samples);

  /// Returns the values that are wrong.
  std::int64_t step(route way);

  [[nodiscard]] const trainer& model() const { return model_; }

 private:
  struct batch;

  trained_table random_table();
  void draw_request(batch& made);
  void draw_gradient(batch& made);
  [[nodiscard]] std::vector<reference::row_gradients> expected_gradients(const batch& made,
                                                                         float limit) const;
  template <class T>
  result<grouping> group(const batch& made, const lookup_options& options);
  grouping reroute(const grouping& rows, route way, std::int64_t indices, backward_options& how);

  rig& on_;
  dice dice_;
  std::int64_t most_samples_;
  int optimizer_;
  state_layout layout_;
  detail::optimizer_settings settings_;
  bounds_policy policy_;
  trainer model_;
  training_step* step_;
};

}  // namespace rowpool::test
