#pragma once

#include <cstdint>

#include <rowpool/ops/detail/select_call.hpp>
#include <rowpool/ops/select.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool::ops {

ROWPOOL_COMPILED status jagged_index_select(const any_executor& exec, index_span indices,
                                            const sparse_data& in, const mutable_sparse_data& out,
                                            const options& options) {
  return detail::select_call(exec, options, {detail::operand::indices}, indices, in.lengths)
      .forward(in, out);
}

ROWPOOL_COMPILED status jagged_index_select_backward(const any_executor& exec, index_span indices,
                                                     index_span lengths, const any_view& gradient,
                                                     const any_mutable_view& out,
                                                     const options& options) {
  return detail::select_call(exec, options, {detail::operand::indices}, indices, lengths)
      .backward(gradient, out);
}

ROWPOOL_COMPILED status keyed_jagged_index_select(const any_executor& exec, index_span indices,
                                                  std::int64_t features, const sparse_data& in,
                                                  const mutable_sparse_data& out,
                                                  const options& options) {
  return detail::select_call(exec, options, {detail::operand::indices, features}, indices,
                             in.lengths)
      .forward(in, out);
}

ROWPOOL_COMPILED status keyed_jagged_index_select_backward(
    const any_executor& exec, index_span indices, std::int64_t features, index_span lengths,
    const any_view& gradient, const any_mutable_view& out, const options& options) {
  return detail::select_call(exec, options, {detail::operand::indices, features}, indices, lengths)
      .backward(gradient, out);
}

ROWPOOL_COMPILED status permute_1d_sparse_data(const any_executor& exec, index_span permute,
                                               const sparse_data& in,
                                               const mutable_sparse_data& out,
                                               const options& options) {
  return detail::select_call(exec, options, {detail::operand::permute}, permute, in.lengths)
      .forward(in, out);
}

ROWPOOL_COMPILED status permute_2d_sparse_data(const any_executor& exec, index_span permute,
                                               std::int64_t features, const sparse_data& in,
                                               const mutable_sparse_data& out,
                                               const options& options) {
  return detail::select_call(exec, options, {detail::operand::permute, 1, features}, permute,
                             in.lengths)
      .forward(in, out);
}

ROWPOOL_COMPILED status permute_2d_sparse_data_backward(
    const any_executor& exec, index_span permute, std::int64_t features, index_span lengths,
    const any_view& gradient, const any_mutable_view& out, const options& options) {
  return detail::select_call(exec, options, {detail::operand::permute, 1, features}, permute,
                             lengths)
      .backward(gradient, out);
}

ROWPOOL_COMPILED status invert_permute(const any_executor& exec, index_span permute,
                                       mutable_index_span out, const options& options) {
  using namespace ops::detail;
  call op(exec, options);
  op.read("permute", permute);
  op.write("out", out);
  op.require_size("out", out, permute.size(), "as permute has");
  op.require(out.size() <= largest_of(out), "out has ", out.size(), " entries, which need 64 bits");
  // On one thread of the host, where more would only take each other's cache lines.
  op.run(check_range{{permute.size(), 0}, detail::operand::permute, permute, permute.size() - 1});
  op.run(fill_entries{{out.size(), 0}, out, -1});
  op.run(scatter_positions{{out.size(), 0}, permute, out});
  op.run(check_inverse{{out.size(), 0}, out});
  return op.finish();
}

ROWPOOL_COMPILED status expand_into_jagged_permute(const any_executor& exec, index_span permute,
                                                   index_span in_offsets, index_span out_offsets,
                                                   mutable_index_span out, const options& options) {
  using namespace ops::detail;
  using detail::operand;
  call op(exec, options);
  op.read("permute", permute);
  op.read("in_offsets", in_offsets);
  op.read("out_offsets", out_offsets);
  op.write("out", out);
  op.require_size("out_offsets", out_offsets, op.ok() ? permute.size() + 1 : 0,
                  "one more than permute has");
  op.check_offsets(operand::in_offsets, in_offsets,
                   out.empty() ? detail::int64_max : largest_of(out));
  op.check_below(operand::permute, permute, in_offsets.size() - 1);
  op.check_offsets(operand::out_offsets, out_offsets, detail::int64_max);
  op.run(check_ends{{1}, operand::out_offsets, out_offsets, 0, detail::int64_max});
  op.run(check_expansion{{permute.size(), 16}, permute, in_offsets, out_offsets});
  op.check_output(out_offsets, out.size());
  if (op.ok()) {
    op.run(
        number_segments{segments_in(permute.size(), out), out_offsets, out, permute, in_offsets});
  }
  return op.finish();
}

}  // namespace rowpool::ops
