#pragma once

// Jagged tensors, to and from padded ones.
//
// Values are [rows] or [rows, columns]. Their dense form is [batch, a length for each level] or
// that and [columns]: its shape says how much of each segment is kept, from the start. An output of
// values is written in full, with zeros standing in for whatever the dense tensor or the offsets do
// not cover.

#include <rowpool/ops/detail/jagged_call.hpp>

namespace rowpool::ops {

/// Jagged values of any depth to a dense `out`, whose other places get the padding.
template <executor Executor>
status jagged_to_padded_dense(const Executor& exec, const any_view& values,
                              const jagged_offsets& offsets, const any_mutable_view& out,
                              const options& given = {}, any_number padding = {}) {
  detail::ops::jagged_call<Executor> op(exec, given, offsets, values, out);
  const std::byte* from = op.read_jagged("values", values);
  std::byte* to = op.write_like("out", out, true);
  const std::uint64_t pattern = op.pattern_of(padding);
  op.check(false);
  op.to_dense(detail::ops::operation::copy, from, nullptr, to, pattern);
  return op.finish();
}

/// Values [rows, columns] to `out` [batch, max length, columns], padded with zeros.
template <executor Executor>
status jagged_2d_to_dense(const Executor& exec, const any_view& values, index_span offsets,
                          const any_mutable_view& out, const options& given = {}) {
  return jagged_to_padded_dense(exec, values, offsets, out, given);
}

/// Values [rows] to `out` [batch, max length].
template <executor Executor>
status jagged_1d_to_dense(const Executor& exec, const any_view& values, index_span offsets,
                          const any_mutable_view& out, const options& given = {},
                          any_number padding = {}) {
  return jagged_to_padded_dense(exec, values, offsets, out, given, padding);
}

/// A dense tensor as jagged values, as many as the last offset says.
template <executor Executor>
status dense_to_jagged(const Executor& exec, const any_view& dense, const jagged_offsets& offsets,
                       const any_mutable_view& out, const options& given = {}) {
  detail::ops::jagged_call<Executor> op(exec, given, offsets, out, dense);
  const std::byte* from = op.read_dense("dense", dense);
  std::byte* to = op.write_like("out", out, false);
  op.check(true);
  op.to_jagged(detail::ops::operation::copy, nullptr, from, to);
  return op.finish();
}

/// Each of those two is the other's backward. This one also serves the 1-D and 2-D forms, and `x`
/// of `jagged_dense_elementwise_add`, whose `y` has the output's own gradient.
template <executor Executor>
status jagged_to_padded_dense_backward(const Executor& exec, const any_view& gradient,
                                       const jagged_offsets& offsets,
                                       const any_mutable_view& of_values,
                                       const options& given = {}) {
  return dense_to_jagged(exec, gradient, offsets, of_values, given);
}

/// This one also serves `y` of `jagged_dense_elementwise_add_jagged_output`, whose `x` has the
/// output's own gradient.
template <executor Executor>
status dense_to_jagged_backward(const Executor& exec, const any_view& gradient,
                                const jagged_offsets& offsets, const any_mutable_view& of_dense,
                                const options& given = {}) {
  return jagged_to_padded_dense(exec, gradient, offsets, of_dense, given);
}

/// Jagged `x` plus dense `y`, with a dense `out`.
template <executor Executor>
status jagged_dense_elementwise_add(const Executor& exec, const any_view& x,
                                    const jagged_offsets& offsets, const any_view& y,
                                    const any_mutable_view& out, const options& given = {}) {
  detail::ops::jagged_call<Executor> op(exec, given, offsets, x, y);
  op.require_arithmetic("x", x);
  const std::byte* jagged = op.read_jagged("x", x);
  const std::byte* dense = op.read_dense("y", y);
  std::byte* to = op.write_like("out", out, true);
  op.check(false);
  op.to_dense(detail::ops::operation::add, jagged, dense, to);
  return op.finish();
}

/// Jagged `x` plus dense `y`. This and the product have an `out` like `x`, which may be `x` itself.
template <executor Executor>
status jagged_dense_elementwise_add_jagged_output(const Executor& exec, const any_view& x,
                                                  const jagged_offsets& offsets, const any_view& y,
                                                  const any_mutable_view& out,
                                                  const options& given = {}) {
  return detail::ops::combine_to_jagged(exec, detail::ops::operation::add, x, offsets, y, out,
                                        given);
}

/// Jagged `x` times dense `y`.
template <executor Executor>
status jagged_dense_elementwise_mul(const Executor& exec, const any_view& x,
                                    const jagged_offsets& offsets, const any_view& y,
                                    const any_mutable_view& out, const options& given = {}) {
  return detail::ops::combine_to_jagged(exec, detail::ops::operation::multiply, x, offsets, y, out,
                                        given);
}

/// From the gradient of that product to those of `x` and `y`, which have their shapes.
template <executor Executor>
status jagged_dense_elementwise_mul_backward(const Executor& exec, const any_view& gradient,
                                             const any_view& x, const jagged_offsets& offsets,
                                             const any_view& y, const any_mutable_view& of_x,
                                             const any_mutable_view& of_y,
                                             const options& given = {}) {
  detail::ops::jagged_call<Executor> op(exec, given, offsets, x, y);
  op.require_arithmetic("x", x);
  const std::byte* incoming = op.read_jagged("gradient", gradient);
  const std::byte* jagged = op.read_jagged("x", x);
  const std::byte* dense = op.read_dense("y", y);
  std::byte* to_x = op.write_like("of_x", of_x, false);
  std::byte* to_y = op.write_like("of_y", of_y, true);
  op.check(false);
  op.to_jagged(detail::ops::operation::multiply, incoming, dense, to_x);
  op.to_dense(detail::ops::operation::multiply, incoming, jagged, to_y);
  return op.finish();
}

}  // namespace rowpool::ops
