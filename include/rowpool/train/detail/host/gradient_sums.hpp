#pragma once

// Sums the gradients of rows. That is a weighted lookup in the output's gradient, so the lookup's
// kernels do it, unless gradients are clipped or reach only the columns that a row won.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <rowpool/tables/detail/host/panel.hpp>
#include <rowpool/train/detail/host/gradient_kernels.hpp>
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
        if (all.winners != nullptr) {
          prefetch(address_of(all.winners_of(positions[i + ahead])));
        }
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
  void run(const kernel_set& kernels, const gradient_kernels& own, const train::backward_call& call,
           std::int64_t width, float* out, const gradient_sums& next) {
    const table_view gradient(nullptr, 0, width, {call.all.gradient_format});
    const bool plain = call.limit == 0 && call.all.winners == nullptr;
    const std::int32_t known = &next != this ? std::min(next.terms_, max_lookahead) : 0;
    std::fill_n(std::copy_n(next.addresses_.begin(), known, addresses_.begin() + terms_),
                max_lookahead - known, address_of(out));
    if (!plain) {
      std::fill_n(out, rows_ * width, 0.0F);
      own.of(call.all.gradient_format)
          ->add_terms({addresses_.data(), winners_.data(), coefficients_.data(), ends_.data(),
                       terms_, width, call.limit},
                      out);
      return;
    }
    panel(kernels, gradient, reduction::sum)
        .run({.indices = as_indices(addresses_.data(), terms_),
              .ends = {ends_.data(), rows_},
              .out = reinterpret_cast<std::byte*>(out),
              .out_stride = width * std::int64_t{sizeof(float)},
              .weights = coefficients_.data(),
              .prefetch_end = terms_,
              .ahead = rows_to_prefetch(row_bytes(gradient.layout, width))});
  }

 private:
  void set_term(std::int32_t i, const train::contribution& term) {
    addresses_.data()[i] = address_of(term.gradient);
    winners_.data()[i] = term.winners;
    coefficients_.data()[i] = term.coefficient;
  }

  static_assert(max_lookahead >= most_rows_to_prefetch);

  std::int32_t rows_ = 0;
  std::int32_t terms_ = 0;
  std::array<address, chunk_rows + max_lookahead> addresses_;
  std::array<const std::uint32_t*, chunk_rows> winners_;
  std::array<float, chunk_rows> coefficients_;
  std::array<std::int64_t, most_rows> ends_;
};

}  // namespace rowpool::detail::host
