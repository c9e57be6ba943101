#pragma once

// The memory and the calls of a lookup or a training step, wherever its rows are.

#include <optional>
#include <vector>

#include "benchmarks/bench/runners/runner.hpp"
#include "src/harness/device_memory.hpp"

namespace rowpool::bench {

template <class Device>
class device_calls : public device_memory<Device> {
 public:
  using device_memory<Device>::device;

  device_calls(Device given, const lookup_setup& setup)
      : device_memory<Device>(std::move(given)),
        vbe(setup.vbe_in(this->host_words(setup.vbe_words()))),
        setup_(setup),
        out_(table::zeros(device.exec, setup.elements(), 1, {setup.given.output_format}).value()) {}

  void prepare(const plan& run) {
    forward_ = options_with(workspace_bytes(device.exec, run, limits_of(setup_.first)).value());
  }

  void prepare(const trainer& model, const table_view& gradient) {
    prepare(model.forward());
    backward_ = options_with(grouping_bytes(device.exec, model, limits_of(setup_.first)).value());
    gradient_ = device.take(gradient);
  }

  status look_up(const plan& run, const request& input) {
    return setup_.call(device.exec, run, input, vbe, out_.mutable_view().data, forward_);
  }

  /// The grouping, and then `update(grouping, optimizer, options)`.
  template <class Update>
  status backward(const trainer& model, const request& input, const Update& update) {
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
  [[nodiscard]] status first_fault() const { return this->fault_in(forward_.first_fault); }

  [[nodiscard]] std::vector<std::int64_t> fault_counts() const {
    std::vector<std::int64_t> counts(forward_.fault_counts.size());
    device.copy(counts.data(), forward_.fault_counts.data(), forward_.fault_counts.size_bytes());
    return counts;
  }

  [[nodiscard]] table output() const { return device.bring(out_.view()); }

  std::optional<vbe_part> vbe;

 private:
  lookup_options options_with(std::int64_t workspace) {
    return this->options_for(setup_.given.bounds, std::ssize(setup_.load.features), workspace);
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
  lookup_options forward_;
  lookup_options backward_;
};

}  // namespace rowpool::bench
