#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <rowpool/ops/detail/block_call.hpp>
#include <rowpool/ops/devices.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool::ops {

namespace detail {

class gather_call : public block_call {
 public:
  gather_call(const any_executor& exec, const ops::options& given,
              std::span<const device_matrix> inputs)
      : block_call(exec, given), inputs_(inputs) {
    const result<queue_ref> own = device().queue();
    note(own.status());
    own_ = own ? *own : queue_ref{};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      matrix("inputs", i, inputs[i].values, access::read, !is_remote(i));
    }
  }

  [[nodiscard]] byte_rows input(std::size_t i) const { return rows_in(inputs_[i].values); }

  /// The number of the GPU that has input i, if that is another than the executor's.
  std::optional<int> remote_owner(std::size_t i) {
    const result<memory_location> place = device().locate(inputs_[i].values.data);
    note(place.status());
    const bool remote =
        place && place->is == memory_location::kind::device && place->number != own_.number;
    return remote ? std::optional(place->number) : std::nullopt;
  }

  bool is_remote(std::size_t i) { return remote_owner(i).has_value(); }

  byte_rows output(std::size_t number, const any_mutable_view& out) {
    const byte_rows found = matrix("out", number, out, access::write);
    for (std::size_t i = 0; ok() && i < inputs_.size(); ++i) {
      require_apart(input(i), found);
    }
    return found;
  }

  /// After all checks.
  void begin() { order(true); }

  /// Copies input i to the columns of `to` from `first` on. The copy engines need no peer access.
  void bring(std::size_t i, const byte_rows& to, std::int64_t first) {
    const byte_rows from = input(i);
    if (ok() && from.total() > 0 && is_remote(i)) {
      note(device().copy(
          {to.data + first, to.stride, from.data, from.stride, from.rows, from.bytes}));
      return;
    }
    add_block(to, first, from.bytes);
    add_source(from, 0);
  }

  status end() {
    flush();
    order(false);
    return finish();
  }

 private:
  void order(bool inputs_first) {
    for (std::size_t i = 0; ok() && i < inputs_.size(); ++i) {
      if (inputs_[i].stream && input(i).total() > 0) {
        const queue_ref writer{*inputs_[i].stream, remote_owner(i).value_or(own_.number)};
        note(inputs_first ? device().order(writer, own_) : device().order(own_, writer));
      }
    }
  }

  std::span<const device_matrix> inputs_;
  queue_ref own_;
};

}  // namespace detail

ROWPOOL_COMPILED status merge_pooled_embeddings(const any_executor& exec,
                                                std::span<const device_matrix> inputs,
                                                const any_mutable_view& out, int axis) {
  const options none;
  detail::gather_call op(exec, none, inputs);
  const detail::byte_rows to = op.output(0, out);
  op.require(axis == 0 || axis == 1, "axis is ", axis, "; expected 0 or 1");
  op.require(out.rank == 2, "out has ", out.rank, " axes; expected 2");
  const std::size_t along = axis == 0 ? 0 : 1;
  std::int64_t total = 0;
  for (std::size_t i = 0; op.ok() && i < inputs.size(); ++i) {
    const any_view& each = inputs[i].values;
    op.require(each.rank == 2 && each.shape[1 - along] == out.shape[1 - along], "inputs[", i,
               "] is ", each.shape[0], " x ", each.shape[1], "; expected ", out.shape[1 - along],
               axis == 0 ? " columns" : " rows", ", as out has");
    total = detail::wrapping_sum(total, each.shape[along]);
  }
  op.require(total == out.shape[along], "out has ", out.shape[along],
             axis == 0 ? " rows" : " columns", "; the inputs have ", total);
  op.begin();
  std::int64_t done = 0;
  for (std::size_t i = 0; op.ok() && to.total() > 0 && i < inputs.size(); ++i) {
    const detail::byte_rows from = op.input(i);
    op.bring(i, {to.data, from.rows, to.bytes, to.stride}, done);
    done += axis == 0 ? from.rows * to.stride : from.bytes;
  }
  return op.end();
}

ROWPOOL_COMPILED status all_to_one_device(const any_executor& exec,
                                          std::span<const device_matrix> inputs,
                                          std::span<const any_mutable_view> outputs) {
  const options none;
  detail::gather_call op(exec, none, inputs);
  op.require(inputs.size() == outputs.size(), "there are ", outputs.size(), " outputs; expected ",
             inputs.size(), ", one for each input");
  const auto stays = [&](std::size_t i) {
    return outputs[i].data == inputs[i].values.data &&
           outputs[i].strides == inputs[i].values.strides;
  };
  for (std::size_t i = 0; op.ok() && i < inputs.size(); ++i) {
    stays(i) ? op.matrix("out", i, outputs[i], detail::access::write) : op.output(i, outputs[i]);
    op.require_like("an output", outputs[i], "its input", inputs[i].values, 0);
  }
  op.begin();
  for (std::size_t i = 0; op.ok() && i < inputs.size(); ++i) {
    if (!stays(i)) {
      op.bring(i, detail::rows_in(outputs[i]), 0);
    }
  }
  return op.end();
}

ROWPOOL_COMPILED result<std::int64_t> sum_reduce_bytes(const any_executor& exec,
                                                       std::int64_t remote_inputs,
                                                       std::int64_t bytes) {
  detail::workspace_allocator parts;
  parts.allocate<std::byte>(bytes);
  if (remote_inputs < 0 || bytes < 0 || bytes > std::int64_t{1} << 52 ||
      !detail::product_fits(remote_inputs, parts.bytes())) {
    return detail::invalid("there are ", remote_inputs, " remote inputs of ", bytes,
                           " bytes; expected 0 or more, that fit in memory");
  }
  return detail::device_of(exec).is_host() ? 0 : remote_inputs * parts.bytes();
}

ROWPOOL_COMPILED status sum_reduce_to_one(const any_executor& exec,
                                          std::span<const device_matrix> inputs,
                                          const any_mutable_view& out,
                                          std::span<std::byte> workspace) {
  using detail::byte_rows;
  const options given{.workspace = workspace};
  detail::gather_call op(exec, given, inputs);
  const byte_rows to = op.output(0, out);
  op.require(!inputs.empty(), "there are no inputs; expected at least one");
  op.require_arithmetic("out", out);
  std::int64_t remote = 0;
  for (std::size_t i = 0; op.ok() && i < inputs.size(); ++i) {
    op.require_like("an input", inputs[i].values, "out", out, 0);
    remote += to.total() > 0 && op.is_remote(i) ? 1 : 0;
  }
  const result<std::int64_t> needed = sum_reduce_bytes(exec, remote, to.total());
  op.note(needed.status());
  if (needed) {
    op.require(std::ssize(workspace) >= *needed, "workspace has ", workspace.size(), " bytes; ",
               remote, " inputs on other devices need ", *needed);
  }
  op.begin();
  op.add_block(to, 0, to.bytes);
  for (std::size_t i = 0; op.ok() && to.total() > 0 && i < inputs.size(); ++i) {
    byte_rows from = op.input(i);
    if (op.is_remote(i)) {
      from = {op.allocate<std::byte>(to.total()), to.rows, to.bytes, to.bytes};
      op.bring(i, from, 0);
    }
    op.add_source(from, 0);
  }
  return op.end();
}

}  // namespace rowpool::ops
