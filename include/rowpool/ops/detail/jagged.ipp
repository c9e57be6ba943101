#pragma once

#include <cstddef>
#include <cstdint>

#include <rowpool/ops/detail/jagged_call.hpp>
#include <rowpool/ops/jagged.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool::ops {

ROWPOOL_COMPILED status jagged_to_padded_dense(const any_executor& exec, const any_view& values,
                                               const jagged_offsets& offsets,
                                               const any_mutable_view& out, const options& options,
                                               any_number padding) {
  detail::jagged_call op(exec, options, offsets, values, out);
  const std::byte* from = op.read_jagged("values", values);
  std::byte* to = op.write_like("out", out, true);
  const std::uint64_t pattern = op.pattern_of(padding);
  op.check(false);
  op.to_dense(detail::operation::copy, from, nullptr, to, pattern);
  return op.finish();
}

ROWPOOL_COMPILED status dense_to_jagged(const any_executor& exec, const any_view& dense,
                                        const jagged_offsets& offsets, const any_mutable_view& out,
                                        const options& options) {
  detail::jagged_call op(exec, options, offsets, out, dense);
  const std::byte* from = op.read_dense("dense", dense);
  std::byte* to = op.write_like("out", out, false);
  op.check(true);
  op.to_jagged(detail::operation::copy, nullptr, from, to);
  return op.finish();
}

ROWPOOL_COMPILED status jagged_dense_elementwise_add(const any_executor& exec, const any_view& x,
                                                     const jagged_offsets& offsets,
                                                     const any_view& y, const any_mutable_view& out,
                                                     const options& options) {
  detail::jagged_call op(exec, options, offsets, x, y, detail::jagged_call::dense_use::operand);
  op.require_arithmetic("x", x);
  const std::byte* jagged = op.read_jagged("x", x);
  const std::byte* dense = op.read_dense("y", y);
  op.require_like("out", out, "the dense tensor", op.of_all_samples(), 0);
  std::byte* to = op.write("out", out).data;
  op.check(false);
  op.to_dense(detail::operation::add, jagged, dense, to);
  return op.finish();
}

ROWPOOL_COMPILED status jagged_dense_elementwise_add_jagged_output(
    const any_executor& exec, const any_view& x, const jagged_offsets& offsets, const any_view& y,
    const any_mutable_view& out, const options& options) {
  return detail::combine_to_jagged(exec, detail::operation::add, x, offsets, y, out, options);
}

ROWPOOL_COMPILED status jagged_dense_broadcast_backward(const any_executor& exec,
                                                        const any_view& gradient,
                                                        const jagged_offsets& offsets,
                                                        const any_mutable_view& of_y,
                                                        const options& options) {
  const bool is_dense = gradient.rank == of_y.rank;
  const any_view values = is_dense ? detail::values_like(of_y, offsets.size()) : gradient;
  detail::jagged_call op(exec, options, offsets, values, of_y,
                         detail::jagged_call::dense_use::operand);
  op.require(of_y.rows() == 1, "of_y has a batch of ", of_y.rows(), "; expected 1");
  op.require_arithmetic("gradient", gradient);
  op.require_like("gradient", gradient, "the addition's output",
                  is_dense ? op.of_all_samples() : values, 0);
  const std::byte* from = op.read("gradient", gradient).data;
  std::byte* to = op.write_like("of_y", of_y, true);
  if (!is_dense) {
    op.check(false);
  }
  op.sum_over_batch(from, is_dense, nullptr, to);
  return op.finish();
}

ROWPOOL_COMPILED status jagged_dense_elementwise_mul(const any_executor& exec, const any_view& x,
                                                     const jagged_offsets& offsets,
                                                     const any_view& y, const any_mutable_view& out,
                                                     const options& options) {
  return detail::combine_to_jagged(exec, detail::operation::multiply, x, offsets, y, out, options);
}

ROWPOOL_COMPILED status jagged_dense_elementwise_mul_backward(
    const any_executor& exec, const any_view& gradient, const any_view& x,
    const jagged_offsets& offsets, const any_view& y, const any_mutable_view& of_x,
    const any_mutable_view& of_y, const options& options) {
  detail::jagged_call op(exec, options, offsets, x, y, detail::jagged_call::dense_use::operand);
  op.require_arithmetic("x", x);
  const std::byte* incoming = op.read_jagged("gradient", gradient);
  const std::byte* jagged = op.read_jagged("x", x);
  const std::byte* dense = op.read_dense("y", y);
  std::byte* to_x = op.write_like("of_x", of_x, false);
  std::byte* to_y = op.write_like("of_y", of_y, true);
  op.check(false);
  op.to_jagged(detail::operation::multiply, incoming, dense, to_x);
  op.broadcasts() ? op.sum_over_batch(incoming, false, jagged, to_y)
                  : op.to_dense(detail::operation::multiply, incoming, jagged, to_y);
  return op.finish();
}

}  // namespace rowpool::ops
