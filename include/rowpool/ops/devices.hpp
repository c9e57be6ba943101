#pragma once

// Brings pooled outputs from several devices to the executor's. On a CPU, all are in host memory.
//
// On CUDA, an input may be on any device, with or without peer access, or in managed or pinned
// memory. An output is wherever the current device can reach, pinned memory included. Inputs are
// never written.

#include <optional>

#include <rowpool/ops/detail/block_call.hpp>

namespace rowpool {
namespace ops {

/// An input that may be on another device. Owns nothing.
struct device_matrix {
  any_view values{};
  /// The CUDA stream that writes it, of the device that has it. The call starts after what that has
  /// queued, and what it queues later waits for the call. Left out, the input must be ready.
  std::optional<CUstream_st*> stream{};
};

}  // namespace ops

namespace detail::ops {

template <class Executor>
class gather_call : public block_call<Executor> {
 public:
  using machine = backend<Executor>;

  gather_call(const Executor& exec, const rowpool::ops::options& given,
              std::span<const rowpool::ops::device_matrix> inputs)
      : block_call<Executor>(exec, given), inputs_(inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      this->matrix("inputs", i, inputs[i].values, access::read, !is_remote(i));
    }
  }

  [[nodiscard]] rows_of_bytes input(std::size_t i) const {
    return this->rows_in(inputs_[i].values);
  }

  bool is_remote([[maybe_unused]] std::size_t i) {
    if constexpr (machine::is_device) {
      const result<bool> remote = machine::is_remote(inputs_[i].values.data);
      this->note(remote.status());
      return remote && *remote;
    } else {
      return false;
    }
  }

  rows_of_bytes output(std::size_t number, const any_mutable_view& out) {
    const rows_of_bytes found = this->matrix("out", number, out, access::write);
    for (std::size_t i = 0; this->ok() && i < inputs_.size(); ++i) {
      this->require_apart(input(i), found);
    }
    return found;
  }

  /// After all checks.
  void begin() { order(true); }

  /// Copies input i to the columns of `to` from `first` on. The copy engines need no peer access.
  void bring(std::size_t i, const rows_of_bytes& to, std::int64_t first) {
    const rows_of_bytes from = input(i);
    if constexpr (machine::is_device) {
      if (this->ok() && from.total() > 0 && is_remote(i)) {
        this->note(machine::copy(this->executor(), {to.data + first, to.stride, from.data,
                                                    from.stride, from.rows, from.bytes}));
        return;
      }
    }
    this->add_block(to, first, from.bytes);
    this->add_source(from, 0);
  }

  status end() {
    this->flush();
    order(false);
    return this->finish();
  }

 private:
  void order([[maybe_unused]] bool inputs_first) {
    if constexpr (machine::is_device) {
      for (std::size_t i = 0; this->ok() && i < inputs_.size(); ++i) {
        if (inputs_[i].stream && input(i).total() > 0) {
          this->note(machine::order(this->executor(), *inputs_[i].stream, inputs_[i].values.data,
                                    inputs_first));
        }
      }
    }
  }

  std::span<const rowpool::ops::device_matrix> inputs_;
};

}  // namespace detail::ops

namespace ops {

/// Concatenates matrices: side by side along `axis` 1, or one below another along 0.
template <executor Executor>
status merge_pooled_embeddings(const Executor& exec, std::span<const device_matrix> inputs,
                               const any_mutable_view& out, int axis = 1) {
  const options none;
  detail::ops::gather_call<Executor> op(exec, none, inputs);
  const detail::ops::rows_of_bytes to = op.output(0, out);
  op.require(axis == 0 || axis == 1, "axis is ", axis, "; expected 0 or 1");
  op.require(out.rank == 2, "out has ", out.rank, " axes; expected 2");
  const std::size_t along = axis == 0 ? 0 : 1;
  std::int64_t total = 0;
  for (std::size_t i = 0; op.ok() && i < inputs.size(); ++i) {
    const any_view& each = inputs[i].values;
    op.require(each.rank == 2 && each.shape[1 - along] == out.shape[1 - along], "inputs[", i,
               "] is ", each.shape[0], " x ", each.shape[1], "; expected ", out.shape[1 - along],
               axis == 0 ? " columns" : " rows", ", as out has");
    total = detail::ops::wrapping_sum(total, each.shape[along]);
  }
  op.require(total == out.shape[along], "out has ", out.shape[along],
             axis == 0 ? " rows" : " columns", "; the inputs have ", total);
  op.begin();
  std::int64_t done = 0;
  for (std::size_t i = 0; op.ok() && to.total() > 0 && i < inputs.size(); ++i) {
    const detail::ops::rows_of_bytes from = op.input(i);
    op.bring(i, {to.data, from.rows, to.bytes, to.stride}, done);
    done += axis == 0 ? from.rows * to.stride : from.bytes;
  }
  return op.end();
}

/// Copies each input to the output of the same number. One that is its own output stays where it
/// is.
template <executor Executor>
status all_to_one_device(const Executor& exec, std::span<const device_matrix> inputs,
                         std::span<const any_mutable_view> outputs) {
  const options none;
  detail::ops::gather_call<Executor> op(exec, none, inputs);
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
      op.bring(i, op.rows_in(outputs[i]), 0);
    }
  }
  return op.end();
}

/// The workspace of `sum_reduce_to_one`, for so many inputs of `bytes` each that are on other
/// devices.
inline std::int64_t sum_reduce_bytes(std::int64_t remote_inputs, std::int64_t bytes) {
  detail::workspace_allocator parts;
  parts.allocate<std::byte>(bytes);
  return detail::product_fits(remote_inputs, parts.bytes()) ? remote_inputs * parts.bytes()
                                                            : detail::int64_max;
}

/// Adds matrices of one shape, in their order, so that the result does not depend on where they
/// are.
template <executor Executor>
status sum_reduce_to_one(const Executor& exec, std::span<const device_matrix> inputs,
                         const any_mutable_view& out, std::span<std::byte> workspace = {}) {
  using detail::ops::rows_of_bytes;
  const options given{.workspace = workspace};
  detail::ops::gather_call<Executor> op(exec, given, inputs);
  const rows_of_bytes to = op.output(0, out);
  op.require(!inputs.empty(), "there are no inputs; expected at least one");
  op.require_arithmetic("out", out);
  std::int64_t remote = 0;
  for (std::size_t i = 0; op.ok() && i < inputs.size(); ++i) {
    op.require_like("an input", inputs[i].values, "out", out, 0);
    remote += to.total() > 0 && op.is_remote(i) ? 1 : 0;
  }
  op.require(std::ssize(workspace) >= sum_reduce_bytes(remote, to.total()), "workspace has ",
             workspace.size(), " bytes; ", remote, " inputs on other devices need ",
             sum_reduce_bytes(remote, to.total()));
  op.begin();
  op.add_block(to, 0, to.bytes);
  for (std::size_t i = 0; op.ok() && to.total() > 0 && i < inputs.size(); ++i) {
    rows_of_bytes from = op.input(i);
    if (op.is_remote(i)) {
      from = {op.template allocate<std::byte>(to.total()), to.rows, to.bytes, to.bytes};
      op.bring(i, from, 0);
    }
    op.add_source(from, 0);
  }
  return op.end();
}

}  // namespace ops
}  // namespace rowpool
