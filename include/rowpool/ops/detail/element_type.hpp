#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <rowpool/core/float16.hpp>
#include <rowpool/core/index_span.hpp>

namespace rowpool::ops::detail {

using namespace rowpool::detail;

enum class number_kind : std::uint8_t { signed_integer, unsigned_integer, ieee_float, brain_float };

struct element_type {
  number_kind kind = number_kind::signed_integer;
  std::uint8_t bytes = 1;

  friend bool operator==(const element_type&, const element_type&) = default;
};

template <class T>
concept element =
    (std::is_arithmetic_v<T> && sizeof(T) <= 8) || std::same_as<std::remove_const_t<T>, float16> ||
    std::same_as<std::remove_const_t<T>, bfloat16>;

template <element T>
constexpr element_type type_of() {
  return {std::same_as<std::remove_const_t<T>, bfloat16> ? number_kind::brain_float
          : !std::is_integral_v<T>                       ? number_kind::ieee_float
          : std::is_signed_v<T>                          ? number_kind::signed_integer
                                                         : number_kind::unsigned_integer,
          sizeof(T)};
}

template <class Range>
requires(!may_have_gaps<std::remove_cvref_t<Range>>) using element_in =
    std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

/// What is written to a temporary vector is lost, and a struct of outputs would outlive it.
template <class Range>
concept output_range = !std::is_const_v<element_in<Range>> && !owning_temporary<Range>;

/// The values of a `mutable_index_span`.
template <class T>
ROWPOOL_HOST_DEVICE T* writable(const index_span& values) {
  return static_cast<T*>(const_cast<void*>(values.data()));
}

}  // namespace rowpool::ops::detail
