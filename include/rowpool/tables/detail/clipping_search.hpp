#pragma once

// Improves rows of INT4 or INT2 that have just been encoded over their whole range.
//
// Several candidates for the scale and bias each clip the range differently. A round measures a
// candidate's squared error, and moves it to the least-squares fit of the codes that it gave. The
// host keeps the candidates in the lanes of its vectors, and a warp in its own lanes. Each adds up
// its columns in order, so all back ends choose alike.

#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/formats/detail/row_codec.hpp>

namespace rowpool::detail {

struct search_clipping : for_teams {
  static constexpr int candidates = 16;
  static constexpr int rounds = 3;

  table_view from;
  mutable_table_view to;

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(Team /*team*/, std::int64_t row) const {
    constexpr int count = Team::size == 1 ? candidates : 1;
    const int first = Team::lane() % candidates;
    const scale_type type = to.layout.scale_type;
    const float scale = load_scale(to.scale(row), type);
    const float bias = load_scale(to.bias(row), type);
    trials<count> all;
    for (int c = 0; c < count; ++c) {
      all.start(c, clipped(first + c, scale, bias));
    }
    ROWPOOL_ROLLED
    for (int round = 0; round < rounds; ++round) {
      all.begin_round(type);
      const int top = top_code();
      ROWPOOL_ROLLED
      for (std::int64_t column = 0; column < from.width; ++column) {
        all.take(value_at(row, column), top);
      }
      all.end_round(static_cast<float>(from.width), scale);
    }
    std::uint64_t own = 0;
    row_scaling chosen{};
    for (int c = 0; c < count; ++c) {
      // The least error wins, and of equals the first.
      const std::uint64_t rank =
          ~(std::uint64_t{to_bits(all.least_error[c])} << 32 | static_cast<unsigned>(first + c));
      chosen = rank > own ? row_scaling{all.best_scale[c], all.best_bias[c], 0} : chosen;
      own = rank > own ? rank : own;
    }
    const std::uint64_t both =
        Team::greatest(Team::greatest(own) == own
                           ? std::uint64_t{to_bits(chosen.scale)} << 32 | to_bits(chosen.bias)
                           : 0);
    Team::sync();
    write<Team>(row, from_bits(static_cast<std::uint32_t>(both >> 32)),
                from_bits(static_cast<std::uint32_t>(both)));
  }

 private:
  /// A member has an entry for each of one thread's candidates.
  template <int Count>
  struct trials {
    float scale[Count];
    float bias[Count];
    float inverse[Count];
    // Sums over the columns, of the code and of its error in steps.
    float codes[Count];
    float code_squares[Count];
    float errors[Count];
    float error_squares[Count];
    float products[Count];
    float least_error[Count];
    float best_scale[Count];
    float best_bias[Count];

    ROWPOOL_HOST_DEVICE void start(int c, const row_scaling& scaling) {
      best_scale[c] = scale[c] = scaling.scale;
      best_bias[c] = bias[c] = scaling.bias;
      least_error[c] = from_bits(float_infinity);
    }

    /// Errors are those of the scale and the bias as they would be stored.
    ROWPOOL_HOST_DEVICE void begin_round(scale_type type) {
      for (int c = 0; c < Count; ++c) {
        scale[c] = as_stored(scale[c], type);
        bias[c] = as_stored(bias[c], type);
        inverse[c] = 1 / scale[c];
        codes[c] = code_squares[c] = errors[c] = error_squares[c] = products[c] = 0;
      }
    }

    ROWPOOL_HOST_DEVICE void take(float value, int top) {
      for (int c = 0; c < Count; ++c) {
        const float steps = (value - bias[c]) * inverse[c];
        const auto code = static_cast<float>(nearest_code(steps, top));
        const float error = steps - code;
        codes[c] += code;
        code_squares[c] += code * code;
        errors[c] += error;
        error_squares[c] += error * error;
        products[c] += error * code;
      }
    }

    /// A candidate that cannot be stored has an error of NaN or infinity, and so never wins.
    ROWPOOL_HOST_DEVICE void end_round(float columns, float unit) {
      for (int c = 0; c < Count; ++c) {
        const float step = scale[c] / unit;
        if (const float error = error_squares[c] * step * step;
            is_finite(error) && error < least_error[c]) {
          least_error[c] = error;
          best_scale[c] = scale[c];
          best_bias[c] = bias[c];
        }
        const float spread = columns * code_squares[c] - codes[c] * codes[c];
        const float slope =
            spread > 0 ? (columns * products[c] - codes[c] * errors[c]) / spread : 0;
        bias[c] += scale[c] * ((errors[c] - slope * codes[c]) / columns);
        scale[c] += scale[c] * slope;
      }
    }
  };

  /// Adding 1.5 * 2^23 rounds to nearest even, and leaves the integer in the low bits. Those are
  /// clamped as integers, which compilers vectorize.
  ROWPOOL_HOST_DEVICE static std::int32_t nearest_code(float steps, std::int32_t top) {
    constexpr std::int32_t zero = 0x4B40'0000;
    const auto bits = static_cast<std::int32_t>(to_bits(steps + 0x1.8p23F));
    const std::int32_t positive = (bits > zero ? bits : zero) - zero;
    return positive < top ? positive : top;
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE int top_code() const {
    return to.layout.format == row_format::int4 ? 15 : 3;
  }

  /// Candidate 0 keeps the whole range, so no row gets worse. Fewer codes want more clipped.
  [[nodiscard]] ROWPOOL_HOST_DEVICE row_scaling clipped(int candidate, float scale,
                                                        float bias) const {
    const auto top = static_cast<float>(top_code());
    const float share = top_code() == 15 ? 0.03F : 0.11F;
    const int low_steps = candidate % 4;
    const int high_steps = candidate / 4;
    const float low = share * static_cast<float>(low_steps);
    const float high = share * static_cast<float>(high_steps);
    return {scale * (1 - low - high), bias + scale * (top * low), 0};
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE float value_at(std::int64_t row, std::int64_t column) const {
    return from.layout.format == row_format::fp32 ? load<float>(from.row(row) + 4 * column)
                                                  : decode_value(from, row, column);
  }

  template <class Team>
  ROWPOOL_HOST_DEVICE void write(std::int64_t row, float scale, float bias) const {
    const int top = top_code();
    const int bits = top == 15 ? 4 : 2;
    const float inverse = 1 / scale;
    std::byte* codes = to.codes(row);
    ROWPOOL_ROLLED
    for (std::int64_t byte = Team::lane(); byte * 8 < to.width * bits; byte += Team::size) {
      int packed = 0;
      std::int64_t column = byte * (8 / bits);
      ROWPOOL_ROLLED
      for (int shift = 0; shift < 8 && column < to.width; shift += bits, ++column) {
        packed |= nearest_code((value_at(row, column) - bias) * inverse, top) << shift;
      }
      codes[byte] = static_cast<std::byte>(packed);
    }
    if (Team::lane() == 0) {
      store_scale(to.scale(row), to.layout.scale_type, scale);
      store_scale(to.bias(row), to.layout.scale_type, bias);
    }
  }
};

}  // namespace rowpool::detail
