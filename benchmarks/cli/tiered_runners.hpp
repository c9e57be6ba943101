#pragma once

// Lookups and training steps whose rows come from a store. The host times them, since it waits for
// the rows.

#include <memory>

#include "benchmarks/cli/report.hpp"
#include "benchmarks/cli/request_feed.hpp"
#include "benchmarks/cli/training_runner.hpp"
#include "benchmarks/timing.hpp"

namespace rowpool::bench {

template <class Device, class Interface>
class tiered_calls : public Interface {
 public:
  tiered_calls(Device device, const lookup_setup& setup)
      : calls(std::move(device), setup), feed(calls.device.exec, setup, calls.vbe) {}

  result<double> run(const io::stored_request& request) final {
    status done;
    const double seconds = seconds_of([&] { done = run_to_end(request); });
    ROWPOOL_TRY(done);
    return seconds;
  }

  [[nodiscard]] std::vector<std::int64_t> fault_counts() const final { return feed.fault_counts(); }
  void finish(report& out) override { feed.describe(out); }

  device_calls<Device> calls;
  request_feed feed;

 private:
  virtual status queue(const request& slots) = 0;

  status run_to_end(const io::stored_request& stored) {
    const result<request> slots = feed.take(stored);
    ROWPOOL_TRY(slots.status());
    ROWPOOL_TRY(queue(*slots));
    return calls.first_fault();
  }
};

template <class Device>
class tiered_lookup final : public tiered_calls<Device, runner> {
 public:
  tiered_lookup(Device device, const lookup_setup& setup)
      : tiered_calls<Device, runner>(std::move(device), setup) {
    this->calls.prepare(this->feed.tiers().forward());
  }

  table_view output() override {
    output_ = this->calls.output();
    return output_.view();
  }

 private:
  status queue(const request& slots) override {
    return this->calls.look_up(this->feed.tiers().forward(), slots);
  }

  table output_;
};

template <class Device>
class tiered_training final : public tiered_calls<Device, training_runner> {
 public:
  tiered_training(Device device, const training_setup& setup)
      : tiered_calls<Device, training_runner>(std::move(device), setup.lookup),
        store_(*setup.lookup.load.store) {
    this->calls.prepare(tiers().model(), setup.gradient);
    tiers()
        .set_step({store_.first_step(), setup.lookup.given.training.learning_rate})
        .throw_if_error();
  }

  reference::trained fetch(std::size_t table) override {
    commit();
    fetched_ = store_.excerpts()[table].reread(*store_.rows());
    return {fetched_.weights(), fetched_.state()};
  }

  void save(const std::string& path) override {
    tiers().snapshot().value().save(path).throw_if_error();
  }

  void finish(report& out) override {
    const double seconds = seconds_of([&] { commit(); });
    this->feed.describe(out);
    const std::int64_t step = tiers().step().value().count;
    out.line("commit", fmt::format("step {}, in {}", grouped(step), duration(seconds)));
    out.field("step", step);
    out.field("commit_seconds", seconds);
  }

 private:
  [[nodiscard]] const storage::tiered_tables& tiers() const { return this->feed.tiers(); }

  void commit() { (std::exchange(changed_, false) ? tiers().commit() : status{}).throw_if_error(); }

  status queue(const request& slots) override {
    changed_ = true;
    return this->calls.train(
        tiers().model(), slots,
        [&](const grouping& rows, const auto& how, const backward_options& options) {
          return tiers().update(this->calls.device.exec, this->feed.held(), rows, how, options);
        });
  }

  const stored_tables& store_;
  excerpt fetched_;
  bool changed_ = false;
};

template <class Device>
std::unique_ptr<training_runner> prepare_training(Device device, const training_setup& setup) {
  if (setup.lookup.load.store) {
    return std::make_unique<tiered_training<Device>>(std::move(device), setup);
  }
  return std::make_unique<device_training<Device>>(std::move(device), setup);
}

}  // namespace rowpool::bench
