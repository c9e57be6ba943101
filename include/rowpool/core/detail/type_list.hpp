#pragma once

#include <array>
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

  /// Returns `body(std::type_identity<T>())`, for the type T that has `number`. Unchecked.
  template <class Body>
  static auto with_type(int number, const Body& body) {
    static constexpr std::array cases = {&call<Each, Body>...};
    return cases.data()[number](body);
  }

  template <class... More>
  type_list<Each..., More...> operator+(type_list<More...> /*more*/) const {
    return {};
  }

 private:
  template <class One, class Body>
  static auto call(const Body& body) {
    return body(std::type_identity<One>());
  }
};

}  // namespace rowpool::detail
