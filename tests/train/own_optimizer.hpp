#pragma once

// An optimizer that the library does not have: sign descent with momentum, and a count of each
// row's updates.

#include <rowpool/train/update.hpp>

namespace rowpool::test {

struct signum {
  static constexpr std::string_view name = "signum";
  static constexpr state_layout state{.per_column = 1, .per_row = 1};

  float momentum = 0.5F;

  [[nodiscard]] ROWPOOL_HOST_DEVICE auto rule(const training_step& now) const {
    return [kept = momentum, rate = now.learning_rate](const auto& row) {
      row.set_state(0, row.state(0) + 1);
      row.each([&](auto c) {
        c.state(0) = kept * c.state(0) + c.gradient;
        c.weight -= c.state(0) > 0 ? rate : -rate;
      });
    };
  }
};

}  // namespace rowpool::test
