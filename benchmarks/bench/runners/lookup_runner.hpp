#pragma once

#include <memory>
#include <numeric>

#include "benchmarks/bench/runners/device_calls.hpp"

namespace rowpool::bench {

/// The first request, in the form in which a variable batch needs no layout.
inline std::vector<feature_bags> by_feature(const lookup_setup& setup) {
  const bags all = setup.first.view();
  const std::int64_t features = std::ssize(setup.on_host.features());
  const std::int64_t ranks = setup.first.ranks;
  std::vector<feature_bags> each;
  for (std::int64_t f = 0, first = 0; f < features; ++f) {
    const std::int64_t* sizes = setup.first.batch_sizes.data() + f * ranks;
    const std::int64_t count =
        ranks > 0 ? std::reduce(sizes, sizes + ranks) : (all.offsets.size() - 1) / features;
    each.push_back({.indices = all.indices,
                    .offsets = all.offsets.subspan(first, count + 1),
                    .weights = all.weights});
    first += count;
  }
  return each;
}

/// Looks up tables in the device's memory.
template <class Device>
class device_lookup final : public runner {
 public:
  /// What callers share.
  struct shared_state {
    shared_state(Device device, const lookup_setup& setup)
        : memory(std::move(device)),
          plan(make_plan(memory.device.exec, memory.place(setup.load.views()),
                         memory.place(setup.load.features))
                   .value()),
          requests(memory.place(setup.load.requests)) {
      if (setup.options.tunes) {
        plan = tune(memory.device.exec, plan, by_feature(setup), {!setup.options.pooling}).value();
      }
    }

    device_memory<Device> memory;
    rowpool::plan plan;
    std::vector<bags> requests;
  };

  device_lookup(std::shared_ptr<const shared_state> shared, const lookup_setup& setup)
      : setup_(setup), shared_(std::move(shared)), calls_(shared_->memory.device.another(), setup) {
    calls_.prepare(shared_->plan);
  }

  result<double> run(std::size_t number) override {
    const bags& input = shared_->requests[number % shared_->requests.size()];
    status queued;
    const double seconds =
        calls_.device.seconds([&] { queued = calls_.look_up(shared_->plan, input); });
    // The record first, since it is explained with a model's names.
    ROWPOOL_TRY(calls_.first_fault());
    ROWPOOL_TRY(queued);
    return seconds;
  }

  [[nodiscard]] const plan& forward() const override { return shared_->plan; }
  [[nodiscard]] table output() const override { return calls_.output(); }
  [[nodiscard]] std::vector<std::int64_t> fault_counts() const override {
    return calls_.fault_counts();
  }
  [[nodiscard]] std::unique_ptr<runner> another() const override {
    return std::make_unique<device_lookup>(shared_, setup_);
  }

 private:
  const lookup_setup& setup_;
  std::shared_ptr<const shared_state> shared_;
  device_calls<Device> calls_;
};

}  // namespace rowpool::bench
