#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <rowpool/ops/detail/block_call.hpp>
#include <rowpool/ops/pooled.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool::ops {

namespace detail {

inline void check_matrices(block_call& op, std::span<const any_view> ins,
                           std::span<const std::int64_t> in_widths,
                           std::span<const any_mutable_view> outs,
                           std::span<const std::int64_t> out_widths) {
  const std::int64_t rows = !ins.empty() ? ins[0].rows() : (outs.empty() ? 0 : outs[0].rows());
  const auto check_all = [&](std::string_view name, const auto& all,
                             std::span<const std::int64_t> widths, access use) {
    op.require(all.size() == widths.size(), "there are ", all.size(), " ", name,
               "; the regrouping has ", widths.size());
    for (std::size_t i = 0; op.ok() && i < all.size(); ++i) {
      op.matrix(name, i, all[i], use);
      op.require(all[i].rank == 2 && all[i].rows() == rows && all[i].shape[1] == widths[i], name,
                 "[", i, "] is ", all[i].rows(), " x ", all[i].shape[1], "; expected ", rows, " x ",
                 widths[i]);
    }
  };
  check_all("inputs", ins, in_widths, access::read);
  check_all("outputs", outs, out_widths, access::write);
  for (std::size_t i = 0; op.ok() && i < ins.size() * outs.size(); ++i) {
    op.require_apart(detail::rows_in(ins[i / outs.size()]), detail::rows_in(outs[i % outs.size()]));
  }
}

}  // namespace detail

ROWPOOL_COMPILED status regroup(const any_executor& exec, const regrouping& plan,
                                std::span<const any_view> inputs,
                                std::span<const any_mutable_view> outputs) {
  const options none;
  const detail::regrouping_state& parts = detail::internals::state_of(plan);
  detail::block_call op(exec, none);
  check_matrices(op, inputs, plan.input_widths(), outputs, plan.output_widths());
  for (const auto& [to, number] : std::span(parts.moves).first(op.ok() ? parts.moves.size() : 0)) {
    const auto& block = parts.blocks[number];
    const std::int64_t bytes = outputs[to.matrix].type.bytes;
    op.add_block(detail::rows_in(outputs[to.matrix]), to.column * bytes, block.width * bytes);
    op.add_source(detail::rows_in(inputs[block.source.matrix]), block.source.column * bytes);
  }
  op.flush();
  return op.finish();
}

ROWPOOL_COMPILED status regroup_backward(const any_executor& exec, const regrouping& plan,
                                         std::span<const any_view> gradients,
                                         std::span<const any_mutable_view> of_inputs) {
  const options none;
  const detail::regrouping_state& parts = detail::internals::state_of(plan);
  detail::block_call op(exec, none);
  check_matrices(op, gradients, plan.output_widths(), of_inputs, plan.input_widths());
  if (!gradients.empty()) {
    op.require_arithmetic("the gradient", gradients[0]);
  }
  for (const auto& [to, width, copies] :
       std::span(parts.blocks).first(op.ok() ? parts.blocks.size() : 0)) {
    const std::int64_t bytes = of_inputs[to.matrix].type.bytes;
    op.add_block(detail::rows_in(of_inputs[to.matrix]), to.column * bytes, width * bytes);
    for (const auto& from : copies) {
      op.add_source(detail::rows_in(gradients[from.matrix]), from.column * bytes);
    }
  }
  op.flush();
  return op.finish();
}

}  // namespace rowpool::ops
