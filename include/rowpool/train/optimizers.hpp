#pragma once

// The built-in optimizers.

#include <string_view>

#include <rowpool/train/detail/optimizer_rules.hpp>
#include <rowpool/train/optimizer.hpp>

namespace rowpool {

/// Plain gradient descent, with no state.
struct sgd {
  static constexpr std::string_view name = "sgd";
  static constexpr state_layout state{};

  /// What a step does to one row.
  ROWPOOL_HOST_DEVICE static auto rule(const training_step& now) {
    return [rate = now.learning_rate](const auto& row) {
      row.each([&](auto c) { c.weight -= rate * c.gradient; });
    };
  }
};

/// Keeps the sum of squared gradients for each column.
struct adagrad {
  static constexpr std::string_view name = "adagrad";
  static constexpr state_layout state{.per_column = 1};

  float epsilon = 1e-8F;

  /// Refuses a setting that is out of range.
  status check() const { return detail::check_settings({{"epsilon", epsilon}}); }

  /// What a step does to one row.
  [[nodiscard]] ROWPOOL_HOST_DEVICE auto rule(const training_step& now) const {
    return [own = *this, rate = now.learning_rate](const auto& row) {
      row.each([&](auto c) {
        c.state(0) += c.gradient * c.gradient;
        c.weight -= detail::scaled_down(rate * c.gradient, root(c.state(0)) + own.epsilon);
      });
    };
  }
};

/// Keeps one sum for each row, of the mean squared gradient.
struct rowwise_adagrad {
  static constexpr std::string_view name = "rowwise-adagrad";
  static constexpr state_layout state{.per_row = 1};

  float epsilon = 1e-8F;
  float l2_decay = 0;         ///< Joins the gradient.
  float decoupled_decay = 0;  ///< Shrinks the row, by this times the learning rate.
  float max_norm = 0;         ///< If not 0, a longer row is scaled down to it.

  /// Refuses a setting that is out of range.
  status check() const {
    return detail::check_settings({{"epsilon", epsilon},
                                   {"l2_decay", l2_decay},
                                   {"decoupled_decay", decoupled_decay},
                                   {"max_norm", max_norm}});
  }

  /// What a step does to one row.
  [[nodiscard]] ROWPOOL_HOST_DEVICE auto rule(const training_step& now) const {
    return [own = *this, rate = now.learning_rate](const auto& row) {
      const float squares = row.state(0) + row.mean([&](auto c) {
        const float decayed = c.gradient + own.l2_decay * c.weight;
        return decayed * decayed;
      });
      row.set_state(0, squares);
      const float step = detail::scaled_down(rate, root(squares) + own.epsilon);
      const float kept = 1 - step * own.l2_decay - rate * own.decoupled_decay;
      row.each([&](auto c) { c.weight = kept * c.weight - step * c.gradient; });
      if (const float norm = own.max_norm > 0 ? detail::weight_norm(row) : 0; norm > own.max_norm) {
        row.each([scale = own.max_norm / norm](auto c) { c.weight *= scale; });
      }
    };
  }
};

/// Adam, with `beta1`, `beta2`, `epsilon` and a decoupled `weight_decay`, as the next three have.
using adam = detail::adam_family<false, false>;
/// Adam with one second moment for each row.
using partial_rowwise_adam = detail::adam_family<true, false>;
/// Adam with a trust ratio, which is 1 where the row or its update is zero.
using lamb = detail::adam_family<false, true>;
/// LAMB with one second moment for each row.
using partial_rowwise_lamb = detail::adam_family<true, true>;

/// Momentum, with each row's step scaled by the ratio of its norm to its gradient's.
struct lars {
  static constexpr std::string_view name = "lars";
  static constexpr state_layout state{.per_column = 1};

  float momentum = 0.9F;
  float trust = 0.001F;  ///< FBGEMM's `eta`. The ratio is 1 where the row or its update is zero.
  float weight_decay = 0;

  /// Refuses a setting that is out of range.
  status check() const {
    ROWPOOL_TRY(detail::check_settings({{"momentum", momentum}}, 1));
    return detail::check_settings({{"trust", trust}, {"weight_decay", weight_decay}});
  }

  /// What a step does to one row.
  [[nodiscard]] ROWPOOL_HOST_DEVICE auto rule(const training_step& now) const {
    return [own = *this, rate = now.learning_rate](const auto& row) {
      const float norm = detail::weight_norm(row);
      const float length =
          root(row.sum([](auto c) { return c.gradient * c.gradient; })) + own.weight_decay * norm;
      const float step = norm > 0 && length > 0 ? rate * own.trust * norm / length : rate;
      row.each([&](auto c) {
        c.state(0) = own.momentum * c.state(0) + step * (c.gradient + own.weight_decay * c.weight);
        c.weight -= c.state(0);
      });
    };
  }
};

}  // namespace rowpool
