#pragma once

namespace rowpool {
namespace detail {

/// Joins an executor type to its kernels. The entry points check their arguments and then call
/// these static members of its specialization:
///
///     result<plan> prepare(const Executor&, plan_shape);
///     status lookup(const Executor&, const lookup_job&);
///     status convert(const Executor&, const convert_job&);
///     result<shared_bytes> allocate(const Executor&, std::size_t zeroed_bytes, bool huge_pages);
///     result<std::int64_t> workspace_bytes(const plan_state&, const request_limits&);
template <class Executor>
struct backend {};

/// For code that reads a call's arrays itself, which may be on a device unless this holds.
template <class Executor>
struct needs_host {
  static_assert(
      requires { requires backend<Executor>::runs_on_host; },
      "this call does not take an executor that wraps a device's; pass the cuda::executor itself");
};

/// The same for training; detail/host/training.hpp shows its members.
template <class Executor>
struct training_backend {};

}  // namespace detail

/// A type that says where and how a call runs, such as `cpu::executor`.
template <class T>
concept executor = requires {
  &detail::backend<T>::prepare;
};

}  // namespace rowpool
