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

  device_calls(Device target, const lookup_setup& setup)
      : device_memory<Device>(std::move(target)),
        vbe(setup.vbe_in(this->host_words(setup.vbe_words()))),
        setup_(setup),
        out_(
            table::zeros(device.exec, setup.elements(), 1, {setup.options.output_format}).value()) {
  }

  void prepare(const plan& plan) {
    forward_ = options_with(workspace_bytes(device.exec, plan, limits_of(setup_.first)).value());
    if constexpr (!Device::is_host) {
      forward_.longest_bag = longest_bag_of(setup_.load.requests);
    }
  }

  void prepare(const trainer& trainer, const table_view& gradient) {
    prepare(trainer.forward());
    backward_ = options_with(grouping_bytes(device.exec, trainer, limits_of(setup_.first)).value());
    gradient_ = device.take(gradient);
  }

  status look_up(const plan& plan, const request& input) {
    return setup_.call(device.exec, plan, input, vbe, out_.mutable_view().data, forward_);
  }

  /// The grouping, and then `update(grouping, optimizer, options)`.
  template <class Update>
  status backward(const trainer& trainer, const request& input, const Update& update) {
    const result<grouping> grouped = group(trainer, input);
    ROWPOOL_TRY(grouped.status());
    const training_flags& flags = setup_.options.training;
    status updated;
    detail::built_in_optimizers::with(flags.optimizer, [&](auto each) {
      updated = update(*grouped, flags.settings.applied_to(each),
                       backward_options{flags.max_gradient, !flags.nearest, setup_.options.seed});
    });
    return updated;
  }

  /// `first_fault`, `fault_counts` and `output` wait for the device.
  [[nodiscard]] status first_fault() const {
    const fault_record found = this->record_in(forward_.first_fault);
    const std::optional<io::model>& model = setup_.options.tables.model;
    return model ? model->plan().explain(found) : found.to_status();
  }

  [[nodiscard]] std::vector<std::int64_t> fault_counts() const {
    std::vector<std::int64_t> counts(forward_.fault_counts.size());
    device.copy(counts.data(), forward_.fault_counts.data(), forward_.fault_counts.size_bytes());
    return counts;
  }

  [[nodiscard]] table output() const { return device.bring(out_.view()); }

  std::optional<vbe_part> vbe;

 private:
  lookup_options options_with(std::int64_t workspace) {
    return this->options_for(setup_.options.bounds, std::ssize(setup_.load.features), workspace);
  }

  result<grouping> group(const trainer& trainer, const request& input) {
    const auto& exec = device.exec;
    return setup_.in_output_type(gradient_.mutable_view().data, [&](auto* gradient) {
      if (vbe && setup_.options.pooling) {
        return group_pooled(exec, trainer, input, *vbe, view(gradient, setup_.shape[0]), backward_);
      }
      const auto matrix = view(gradient, setup_.shape[0], setup_.shape[1]);
      if (setup_.options.pooling) {
        return group_pooled(exec, trainer, input, matrix, backward_);
      }
      return vbe ? group_sequence(exec, trainer, input, *vbe, matrix, backward_)
                 : group_sequence(exec, trainer, input, matrix, backward_);
    });
  }

  const lookup_setup& setup_;
  table out_;
  table gradient_;
  lookup_options forward_;
  lookup_options backward_;
};

}  // namespace rowpool::bench
