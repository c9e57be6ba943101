#pragma once

// Sums the gradients of rows. That is a weighted lookup in the output's gradient, so the lookup's
// kernels do it.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/one_thread.hpp>
#include <rowpool/lookup/detail/host/tile.hpp>
#include <rowpool/train/detail/row_steps.hpp>

namespace rowpool::detail::host {

/// Up to `most_rows` rows of one width, with up to a chunk of occurrences in all.
class gradient_sums {
 public:
  static constexpr std::int32_t most_rows = 64;

  /// Takes `rows` sums of sorted occurrences: sum i is from `starts[i]` to `starts[i + 1]`.
  void list(const train::grouped& given, const std::int32_t* starts, std::int32_t rows) {
    // Copies, which the compiler knows that the stores below cannot change.
    const train::grouped all = given;
    const std::int32_t first = starts[0];
    const std::int32_t terms = starts[rows] - first;
    const std::int32_t* positions = all.sorted_positions + first;
    constexpr std::int32_t ahead = 48;
    const std::int32_t fetched =
        all.occurrences != nullptr ? std::min(terms, all.positions - first - ahead) : 0;
    for (std::int32_t i = 0; i < terms; ++i) {
      if (i < fetched) {
        prefetch(address_of(all.occurrences + positions[i + ahead]));
      }
      set_term(i, train::contribution::at(all, positions[i]));
    }
    std::transform(starts + 1, starts + 1 + rows, ends_.begin(),
                   [first](std::int32_t end) { return end - first; });
    rows_ = rows;
    terms_ = terms;
  }

  /// Takes `rows` gradients that are already summed, and that follow each other.
  void list(const std::byte* gradients, std::int64_t width, std::int32_t rows) {
    for (std::int32_t i = 0; i < rows; ++i) {
      set_term(i, {gradients + 4 * width * i, nullptr, 1});
      ends_.data()[i] = i + 1;
    }
    rows_ = terms_ = rows;
  }

  void clear() { rows_ = terms_ = 0; }

  /// Writes the sums, `width` floats apart, and starts to fetch the gradients of `next`.
  void run(const kernel_set& kernels, const train::backward_call& call, std::int64_t width,
           float* out, const gradient_sums& next) {
    const table_view gradient(nullptr, 0, width, {call.all.gradient_format});
    const bool plain = call.limit == 0 && call.all.winners == nullptr;
    const std::int32_t known = &next != this ? std::min(next.terms_, max_lookahead) : 0;
    std::fill_n(std::copy_n(next.addresses_.begin(), known, addresses_.begin() + terms_),
                max_lookahead - known, address_of(out));
    for (std::int64_t column = 0; column < width; column += panel_columns) {
      const panel columns(kernels, gradient, plain ? reduction::sum : reduction::single, column);
      if (plain) {
        columns.run({addresses_.data(), addresses_.data(), coefficients_.data(), ends_.data(),
                     ones.data(), 0, rows_, out + column, width});
      } else {
        sum_each(columns, call.limit, column, out, width);
      }
    }
  }

 private:
  void set_term(std::int32_t i, const train::contribution& term) {
    addresses_.data()[i] = address_of(term.gradient);
    winners_.data()[i] = term.winners;
    coefficients_.data()[i] = term.coefficient;
  }

  /// Where gradients are clipped, or reach only the columns that a row won.
  void sum_each(const panel& columns, float limit, std::int64_t first_column, float* out,
                std::int64_t stride) const {
    std::array<float, panel_columns> decoded;
    for (std::int32_t row = 0, i = 0; row < rows_; ++row) {
      float* sums = out + row * stride + first_column;
      std::fill_n(sums, columns.width(), 0.0F);
      for (; i < ends_.data()[row]; ++i) {
        columns.run({addresses_.data() + i, addresses_.data() + i, ones.data(), one_row_each.data(),
                     ones.data(), 0, 1, decoded.data(), 0});
        const auto add_all = [&, coefficient =
                                     coefficients_.data()[i]](const train::contribution term) {
          one_thread::for_each(columns.width(), [&](std::int64_t c) {
            sums[c] += coefficient * term.masked(decoded.data()[c], first_column + c, limit);
          });
        };
        // Apart, so that the loop with no bits to test vectorizes.
        if (const std::uint32_t* winners = winners_.data()[i]; winners != nullptr) {
          add_all({nullptr, winners, 1});
        } else {
          add_all({nullptr, nullptr, 1});
        }
      }
    }
  }

  std::int32_t rows_ = 0;
  std::int32_t terms_ = 0;
  std::array<address, chunk_rows + max_lookahead> addresses_;
  std::array<const std::uint32_t*, chunk_rows> winners_;
  std::array<float, chunk_rows> coefficients_;
  std::array<std::int32_t, most_rows> ends_;
};

}  // namespace rowpool::detail::host
