#pragma once

#include <type_traits>

namespace rowpool::detail {

/// Numbers types, which may be incomplete, from 0.
template <class... Each>
struct type_list {
  /// -1 if `One` is not in the list.
  template <class One>
  static constexpr int number_of() {
    int number = 0;
    return ((std::is_same_v<One, Each> || (++number, false)) || ...) ? number : -1;
  }

  /// Calls `body(std::type_identity<T>())` with the type that has `number`. Returns whether any
  /// has.
  template <class Body>
  static bool with_type(int number, const Body& body) {
    return ((number-- == 0 && (body(std::type_identity<Each>()), true)) || ...);
  }

  template <class... More>
  type_list<Each..., More...> operator+(type_list<More...> /*more*/) const {
    return {};
  }
};

}  // namespace rowpool::detail
