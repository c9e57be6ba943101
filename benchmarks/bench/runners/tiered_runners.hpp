#pragma once

// Lookups and training steps whose rows come from a store. The host times them, since it waits for
// the rows.

#include <memory>

#include "benchmarks/bench/report/report.hpp"
#include "benchmarks/bench/runners/request_feed.hpp"
#include "benchmarks/bench/runners/training_runner.hpp"
#include "src/harness/timing.hpp"

namespace rowpool::bench {

template <class Device, class Interface>
class tiered_calls : public Interface {
 public:
  tiered_calls(Device device, const lookup_setup& setup)
      : calls(std::move(device), setup), feed(calls.device.exec, setup, calls.vbe) {}

  result<double> run(std::size_t number) final {
    status done;
    const double seconds = seconds_of([&] { done = run_to_end(number); });
    ROWPOOL_TRY(done);
    return seconds;
  }

  [[nodiscard]] std::vector<std::int64_t> fault_counts() const final { return feed.fault_counts(); }
  [[nodiscard]] const plan& forward() const final { return feed.tiers().forward(); }
  void finish(report& out) override { feed.describe(out); }

  device_calls<Device> calls;
  request_feed feed;

 private:
  virtual status queue(const request& slots) = 0;

  status run_to_end(std::size_t number) {
    const result<request> slots = feed.take(number);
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

  [[nodiscard]] table output() const override { return this->calls.output(); }
  [[nodiscard]] std::unique_ptr<runner> another() const override {
    refuse("--callers needs tables in memory, not a --store");
  }

 private:
  status queue(const request& slots) override {
    return this->calls.look_up(this->feed.tiers().forward(), slots);
  }
};

template <class Device>
class tiered_training final : public tiered_calls<Device, training_runner> {
 public:
  tiered_training(Device device, const training_setup& setup)
      : tiered_calls<Device, training_runner>(std::move(device), setup.lookup),
        store_(*setup.lookup.load.store) {
    this->calls.prepare(tiers().model(), setup.gradient);
    tiers()
        .set_step({store_.first_step(), setup.lookup.options.training.learning_rate})
        .throw_if_error();
  }

  reference::trained fetch(std::size_t table) override {
    commit();
    fetched_ = store_.excerpts()[table].reread(*store_.rows());
    return {fetched_.weights(), fetched_.state()};
  }

  status save(const std::string& path) override { return tiers().snapshot().value().save(path); }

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
    ROWPOOL_TRY(this->calls.look_up(this->forward(), slots));
    return this->calls.backward(
        tiers().model(), slots,
        [&](const grouping& grouping, const auto& optimizer, const backward_options& options) {
          return tiers().update(this->calls.device.exec, this->feed.held(), grouping, optimizer,
                                options);
        });
  }

  const stored_tables& store_;
  excerpt fetched_;
  bool changed_ = false;
};

}  // namespace rowpool::bench
