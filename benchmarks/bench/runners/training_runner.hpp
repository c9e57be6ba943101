#pragma once

// Training steps, made again and again on some device.

#include <string>
#include <vector>

#include <rowpool/io/tables.hpp>

#include "benchmarks/bench/runners/device_calls.hpp"
#include "src/reference/training.hpp"

namespace rowpool::bench {

struct training_setup {
  const lookup_setup& lookup;
  table_view gradient;  ///< Of the output, in its type, as a table of one column.
};

/// A run is the lookup, the grouping and the update. With --backward-only, the first is not timed.
class training_runner : public timed_calls {
 public:
  /// The rows that the workload's `views()` have, as they are now. They last until the next call.
  [[nodiscard]] virtual reference::trained fetch(std::size_t table) = 0;

  virtual status save(const std::string& path) = 0;
};

/// Trains a copy of the tables in the device's memory.
template <class Device>
class device_training final : public training_runner {
 public:
  device_training(Device device, const training_setup& setup)
      : load_(setup.lookup.load),
        backward_only_(setup.lookup.options.training.backward_only),
        calls_(std::move(device), setup.lookup),
        requests_(calls_.place(load_.requests)) {
    const training_flags& flags = setup.lookup.options.training;
    std::vector<trained_table> tables;
    for (const table_view& rows : load_.views()) {
      const std::int64_t columns = flags.state().columns(rows.width);
      const std::span state = calls_.template allocate<float>(rows.rows * columns);
      tables.emplace_back(calls_.copy_of(rows), view(state.data(), rows.rows, columns));
    }
    trainer_ = make_trainer(calls_.device.exec, tables, load_.features).value();
    calls_.prepare(trainer_, setup.gradient);
    step_ = calls_.copy_of(std::vector{training_step{0, flags.learning_rate}}).data();
  }

  result<double> run(std::size_t number) override {
    const bags& input = requests_[number % requests_.size()];
    const auto apply = [&](const grouping& grouping, const auto& optimizer,
                           const backward_options& options) {
      return update(calls_.device.exec, grouping, optimizer, step_, options);
    };
    const auto look_up = [&] { return calls_.look_up(forward(), input); };
    ROWPOOL_TRY(backward_only_ ? look_up() : status{});
    status queued;
    const double seconds = calls_.device.seconds([&] {
      const status looked_up = backward_only_ ? status{} : look_up();
      queued = looked_up.ok() ? calls_.backward(trainer_, input, apply) : looked_up;
    });
    ROWPOOL_TRY(queued);
    ROWPOOL_TRY(calls_.first_fault());
    return seconds;
  }

  [[nodiscard]] const plan& forward() const override { return trainer_.forward(); }

  reference::trained fetch(std::size_t number) override {
    const trained_table& each = trainer_.tables()[number];
    fetched_ = calls_.device.bring(each.weights());
    state_.resize(static_cast<std::size_t>(each.state().size()));
    calls_.device.copy(state_.data(), each.state().data, state_.size() * sizeof(float));
    return {fetched_.view(), view(state_.data(), each.state().shape[0], each.state().shape[1])};
  }

  status save(const std::string& path) override {
    std::vector<table> copies;
    std::vector<io::named_table> named;
    for (const io::named_table& each : load_.tables.named()) {
      copies.push_back(calls_.device.bring(trainer_.tables()[named.size()].weights()));
      named.push_back({each.name, copies.back().view()});
    }
    return io::save_tables(path, named);
  }

  [[nodiscard]] std::vector<std::int64_t> fault_counts() const override {
    return calls_.fault_counts();
  }

 private:
  const loaded_workload& load_;
  bool backward_only_;
  device_calls<Device> calls_;
  std::vector<bags> requests_;
  trainer trainer_;
  training_step* step_ = nullptr;
  table fetched_;
  std::vector<float> state_;
};

}  // namespace rowpool::bench
