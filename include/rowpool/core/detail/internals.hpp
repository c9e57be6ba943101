#pragma once

#include <utility>

namespace rowpool::detail {

/// The friend through which the library reaches the private parts of its public classes.
struct internals {
  template <class T, class... Arguments>
  static T make(Arguments&&... arguments) {
    return T(std::forward<Arguments>(arguments)...);
  }

  template <class T>
  static auto& state_of(T& object) {
    return object.state_;
  }

  template <class T>
  static auto& tuning_of(T& object) {
    return object.tuning_;
  }
};

}  // namespace rowpool::detail
