#pragma once

namespace rowpool {
namespace detail {

/// Joins an executor type to its kernels. The entry points check their arguments and then call
/// these static members of its specialization:
///
///     result<plan> prepare(const Executor&, plan_shape);
///     status lookup(const Executor&, const lookup_job&);
///     status convert(const Executor&, const convert_job&);
template <class Executor>
struct backend {};

}  // namespace detail

/// A type that says where and how a call runs, such as `cpu::executor`.
template <class T>
concept executor = requires {
  &detail::backend<T>::prepare;
};

}  // namespace rowpool
