#pragma once

// Optimizers. Each is a trivially copyable type with a `name`, a `state` layout, and a `rule` that
// gives the update of one row. docs/training.md shows how to write another.

#include <array>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <utility>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/status.hpp>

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

namespace detail {

/// Each setting must be finite, at least 0, and below `limit`.
inline status check_settings(std::initializer_list<std::pair<std::string_view, float>> settings,
                             float limit = 3e38F) {
  for (const auto& [name, value] : settings) {
    if (!is_finite(value) || value < 0 || value >= limit) {
      return invalid(name, " is ", value, "; expected 0 or more",
                     limit == 1 ? ", and below 1" : "");
    }
  }
  return {};
}

/// `amount / size`. Where an epsilon of 0 has left a size of 0, there is no gradient either, and it
/// divides by 1. Compilers would not vectorize a comparison of floats.
ROWPOOL_HOST_DEVICE inline float scaled_down(float amount, float size) {
  return amount / from_bits(to_bits(size) | (to_bits(size) == 0 ? to_bits(1.0F) : 0));
}

template <class Row>
ROWPOOL_HOST_DEVICE float weight_norm(const Row& row) {
  return root(row.sum([](auto c) { return c.weight * c.weight; }));
}

/// Adam and LAMB, with a second moment for each column or for the row.
template <bool Rowwise, bool TrustRatio>
struct adam_family {
  static constexpr std::string_view name = TrustRatio ? (Rowwise ? "partial-rowwise-lamb" : "lamb")
                                                      : (Rowwise ? "partial-rowwise-adam" : "adam");
  static constexpr state_layout state{Rowwise ? 1 : 2, Rowwise ? 1 : 0};

  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float weight_decay = 0;  ///< Decoupled.

  status check() const {
    ROWPOOL_TRY(check_settings({{"beta1", beta1}, {"beta2", beta2}}, 1));
    return check_settings({{"epsilon", epsilon}, {"weight_decay", weight_decay}});
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE auto rule(const training_step& now) const {
    // As 1 - pow(beta, count), which would lose most of its digits in the first steps.
    const auto corrected = [&](float beta) {
      return -1 / expm1f(static_cast<float>(now.count) * logf(beta));
    };
    return [own = *this, rate = now.learning_rate, first = corrected(beta1),
            second = corrected(beta2)](const auto& row) {
      float of_row = 0;
      if constexpr (Rowwise) {
        const float squares = row.mean([](auto c) { return c.gradient * c.gradient; });
        of_row = own.beta2 * row.state(0) + (1 - own.beta2) * squares;
        row.set_state(0, of_row);
      }
      const auto advance = [&](auto c) {
        c.state(0) = own.beta1 * c.state(0) + (1 - own.beta1) * c.gradient;
        if constexpr (!Rowwise) {
          c.state(1) = own.beta2 * c.state(1) + (1 - own.beta2) * c.gradient * c.gradient;
        }
      };
      const auto direction = [&](auto c) {
        const float size = root((Rowwise ? of_row : c.state(1)) * second) + own.epsilon;
        return scaled_down(c.state(0) * first, size) + own.weight_decay * c.weight;
      };
      if constexpr (TrustRatio) {
        const float norm = weight_norm(row);
        const float length = root(row.sum([&](auto c) {
          advance(c);
          return direction(c) * direction(c);
        }));
        const float step = norm > 0 && length > 0 ? rate * norm / length : rate;
        row.each([&](auto c) { c.weight -= step * direction(c); });
      } else {
        row.each([&](auto c) {
          advance(c);
          c.weight -= rate * direction(c);
        });
      }
    };
  }
};

}  // namespace detail

/// Plain gradient descent, with no state.
struct sgd {
  static constexpr std::string_view name = "sgd";
  static constexpr state_layout state{};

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

  status check() const { return detail::check_settings({{"epsilon", epsilon}}); }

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

  status check() const {
    return detail::check_settings({{"epsilon", epsilon},
                                   {"l2_decay", l2_decay},
                                   {"decoupled_decay", decoupled_decay},
                                   {"max_norm", max_norm}});
  }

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

/// Each has `beta1`, `beta2`, `epsilon` and a decoupled `weight_decay`. LAMB's trust ratio is 1
/// where the row or its update is zero.
using adam = detail::adam_family<false, false>;
using partial_rowwise_adam = detail::adam_family<true, false>;
using lamb = detail::adam_family<false, true>;
using partial_rowwise_lamb = detail::adam_family<true, true>;

/// Momentum, with each row's step scaled by the ratio of its norm to its gradient's.
struct lars {
  static constexpr std::string_view name = "lars";
  static constexpr state_layout state{.per_column = 1};

  float momentum = 0.9F;
  float trust = 0.001F;  ///< FBGEMM's `eta`. The ratio is 1 where the row or its update is zero.
  float weight_decay = 0;

  status check() const {
    ROWPOOL_TRY(detail::check_settings({{"momentum", momentum}}, 1));
    return detail::check_settings({{"trust", trust}, {"weight_decay", weight_decay}});
  }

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

namespace detail {

/// The settings of all built-in optimizers, for callers that choose one at run time.
struct optimizer_settings {
  float epsilon = adam{}.epsilon;
  float beta1 = adam{}.beta1;
  float beta2 = adam{}.beta2;
  float weight_decay = 0;
  float l2_decay = 0;
  float decoupled_decay = 0;
  float max_norm = 0;
  float momentum = lars{}.momentum;
  float trust = lars{}.trust;

  [[nodiscard]] static sgd applied_to(sgd plain) { return plain; }
  [[nodiscard]] adagrad applied_to(adagrad /*kind*/) const { return {epsilon}; }
  [[nodiscard]] rowwise_adagrad applied_to(rowwise_adagrad /*kind*/) const {
    return {epsilon, l2_decay, decoupled_decay, max_norm};
  }
  [[nodiscard]] lars applied_to(lars /*kind*/) const { return {momentum, trust, weight_decay}; }

  template <bool Rowwise, bool TrustRatio>
  [[nodiscard]] adam_family<Rowwise, TrustRatio> applied_to(
      adam_family<Rowwise, TrustRatio> /*kind*/) const {
    return {beta1, beta2, epsilon, weight_decay};
  }
};

template <class... Each>
struct optimizer_list {
  static constexpr std::array<std::string_view, sizeof...(Each)> names = {Each::name...};

  /// -1 if it is not in the list.
  template <class One>
  static constexpr int number_of() {
    int number = 0;
    return ((std::is_same_v<One, Each> || (++number, false)) || ...) ? number : -1;
  }

  /// Calls `body` with the defaults of optimizer `number`. Returns whether there is one.
  template <class Body>
  static bool with(int number, const Body& body) {
    return ((number == number_of<Each>() && (body(Each{}), true)) || ...);
  }
};

/// Those that the CUDA library, the C ABI and rowpool-bench have compiled in, in the ABI's order.
using built_in_optimizers = optimizer_list<sgd, adagrad, rowwise_adagrad, adam,
                                           partial_rowwise_adam, lamb, partial_rowwise_lamb, lars>;

}  // namespace detail
}  // namespace rowpool
