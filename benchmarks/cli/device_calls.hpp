#pragma once

// The memory and the calls of a lookup or a training step, wherever its rows are.

#include <optional>
#include <vector>

#include "benchmarks/cli/runner.hpp"

namespace rowpool::bench {

/// A `Device` has `exec`, `copy(to, from, bytes)`, `seconds(calls)`, `take(table)`, `bring(table)`
/// and `vbe_storage(words)`.
template <class Device>
class device_calls {
 public:
  device_calls(Device given, const lookup_setup& setup)
      : device(std::move(given)),
        vbe(setup.vbe_in(device.vbe_storage(setup.vbe_words()))),
        setup_(setup),
        out_(table::zeros(device.exec, setup.elements(), 1, {setup.given.output_format}).value()) {}

  void prepare(const plan& run) {
    forward_ = options_with(workspace_bytes(device.exec, run, limits()).value());
  }

  void prepare(const trainer& model, const table_view& gradient) {
    prepare(model.forward());
    backward_ = options_with(grouping_bytes(device.exec, model, limits()).value());
    gradient_ = device.take(gradient);
  }

  /// Zeros, which last as long as `owner`.
  template <class T>
  std::span<T> allocate(std::int64_t count, std::vector<table>& owner) {
    table& made =
        owner.emplace_back(table::zeros(device.exec, count, sizeof(T), {row_format::fp8}).value());
    return {reinterpret_cast<T*>(made.mutable_view().data), static_cast<std::size_t>(count)};
  }

  template <class T>
  std::span<T> put(const std::vector<T>& values, std::vector<table>& owner) {
    const std::span<T> copy = allocate<T>(std::ssize(values), owner);
    device.copy(copy.data(), values.data(), copy.size_bytes());
    return copy;
  }

  status look_up(const plan& run, const request& input) {
    return setup_.call(device.exec, run, input, vbe, out_.mutable_view().data, forward_);
  }

  /// The lookup, the grouping, and then `update(grouping, optimizer, options)`.
  template <class Update>
  status train(const trainer& model, const request& input, const Update& update) {
    ROWPOOL_TRY(look_up(model.forward(), input));
    const result<grouping> rows = group(model, input);
    ROWPOOL_TRY(rows.status());
    const training_flags& flags = setup_.given.training;
    status updated;
    detail::built_in_optimizers::with(flags.optimizer, [&](auto each) {
      updated = update(*rows, flags.settings.applied_to(each),
                       backward_options{flags.max_gradient, !flags.nearest, setup_.given.seed});
    });
    return updated;
  }

  /// These three wait for the device.
  [[nodiscard]] status first_fault() const {
    fault_record found;
    device.copy(&found, forward_.first_fault, sizeof found);
    return found.to_status();
  }

  [[nodiscard]] std::vector<std::int64_t> fault_counts() const {
    std::vector<std::int64_t> counts(forward_.fault_counts.size());
    device.copy(counts.data(), forward_.fault_counts.data(), forward_.fault_counts.size_bytes());
    return counts;
  }

  [[nodiscard]] table output() const { return device.bring(out_.view()); }

  Device device;
  std::optional<vbe_part> vbe;

 private:
  [[nodiscard]] request_limits limits() const {
    const bags first = setup_.first.view();
    return {first.indices.size(), first.offsets.size(), setup_.first.ranks};
  }

  lookup_options options_with(std::int64_t workspace) {
    return {setup_.given.bounds, allocate<fault_record>(1, memory_).data(),
            allocate<std::int64_t>(std::ssize(setup_.load.features), memory_),
            allocate<std::byte>(workspace, memory_)};
  }

  result<grouping> group(const trainer& model, const request& input) {
    const auto& exec = device.exec;
    return setup_.in_output_type(gradient_.mutable_view().data, [&](auto* gradient) {
      if (vbe && setup_.given.pooling) {
        return group_pooled(exec, model, input, *vbe, view(gradient, setup_.shape[0]), backward_);
      }
      const auto matrix = view(gradient, setup_.shape[0], setup_.shape[1]);
      if (setup_.given.pooling) {
        return group_pooled(exec, model, input, matrix, backward_);
      }
      return vbe ? group_sequence(exec, model, input, *vbe, matrix, backward_)
                 : group_sequence(exec, model, input, matrix, backward_);
    });
  }

  const lookup_setup& setup_;
  table out_;
  table gradient_;
  std::vector<table> memory_;
  lookup_options forward_;
  lookup_options backward_;
};

}  // namespace rowpool::bench
