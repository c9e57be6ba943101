#pragma once

// What several built-in optimizers share.

#include <cmath>
#include <initializer_list>
#include <string_view>
#include <utility>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/train/optimizer.hpp>

namespace rowpool::detail {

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
        // Inside the sum, it would spill registers on sm_100.
        row.each(advance);
        const float length = root(row.sum([&](auto c) { return direction(c) * direction(c); }));
        const float norm = weight_norm(row);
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

}  // namespace rowpool::detail
