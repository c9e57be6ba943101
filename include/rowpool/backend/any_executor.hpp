#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <new>

#include <rowpool/backend/detail/device.hpp>

namespace rowpool {

/// A type that says where and how a call runs, such as `cpu::executor`.
template <class T>
concept executor = requires(const T& exec) {
  detail::device_of(exec);
};

/// The first parameter of most calls. Every `executor` converts to it, without allocating.
class any_executor {
 public:
  template <class Executor>
  requires std::derived_from<detail::device_for<Executor>, detail::device> any_executor(
      const Executor& exec) {
    using own_device = detail::device_for<Executor>;
    static_assert(sizeof(own_device) <= sizeof room_ && alignof(own_device) <= alignof(void*));
    state_ = owned_ = ::new (static_cast<void*>(room_)) own_device(exec);
  }
  any_executor(const detail::device& borrowed) : state_(&borrowed) {}
  any_executor(const any_executor&) = delete;
  any_executor& operator=(const any_executor&) = delete;
  ~any_executor() {
    if (owned_ != nullptr) {
      std::destroy_at(owned_);
    }
  }

 private:
  friend struct detail::internals;

  const detail::device* state_;
  const detail::device* owned_ = nullptr;
  alignas(void*) std::byte room_[160];
};

}  // namespace rowpool
