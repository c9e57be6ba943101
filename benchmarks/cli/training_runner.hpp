#pragma once

// Training steps, made again and again on some device.

#include <string>
#include <vector>

#include <rowpool/io/tables.hpp>

#include "benchmarks/cli/device_calls.hpp"
#include "benchmarks/reference/training.hpp"

namespace rowpool::bench {

struct training_setup {
  const lookup_setup& lookup;
  table_view gradient;  ///< Of the output, in its type, as a table of one column.
};

/// A run is the lookup, the grouping and the update together.
class training_runner : public timed_calls {
 public:
  /// The rows that the workload's `views()` have, as they are now. They last until the next call.
  [[nodiscard]] virtual reference::trained fetch(std::size_t table) = 0;

  virtual void save(const std::string& path) = 0;
};

/// Trains a copy of the tables in the device's memory.
template <class Device>
class device_training final : public training_runner {
 public:
  device_training(Device device, const training_setup& setup)
      : load_(setup.lookup.load), calls_(std::move(device), setup.lookup) {
    const training_flags& flags = setup.lookup.given.training;
    std::vector<trained_table> tables;
    for (const table_view& rows : load_.views()) {
      const std::int64_t columns = flags.state().columns(rows.width);
      const std::span state = calls_.template allocate<float>(rows.rows * columns, memory_);
      tables.emplace_back(memory_.emplace_back(calls_.device.take(rows)).mutable_view(),
                          view(state.data(), rows.rows, columns));
    }
    model_ = make_trainer(calls_.device.exec, tables, load_.features).value();
    calls_.prepare(model_, setup.gradient);
    step_ = calls_.put(std::vector{training_step{0, flags.learning_rate}}, memory_).data();
  }

  result<double> run(const io::stored_request& request) override {
    std::vector<table> copies;
    const auto put = [&](const auto& values) { return index_span(calls_.put(values, copies)); };
    const bags input{std::visit(put, request.indices), std::visit(put, request.offsets),
                     calls_.put(request.weights, copies)};
    const auto apply = [&](const grouping& rows, const auto& how, const backward_options& options) {
      return update(calls_.device.exec, rows, how, step_, options);
    };
    status queued;
    const double seconds =
        calls_.device.seconds([&] { queued = calls_.train(model_, input, apply); });
    ROWPOOL_TRY(queued);
    ROWPOOL_TRY(calls_.first_fault());
    return seconds;
  }

  reference::trained fetch(std::size_t number) override {
    const trained_table& each = model_.tables()[number];
    fetched_ = calls_.device.bring(each.weights());
    state_.resize(static_cast<std::size_t>(each.state().size()));
    calls_.device.copy(state_.data(), each.state().data, state_.size() * sizeof(float));
    return {fetched_.view(), view(state_.data(), each.state().shape[0], each.state().shape[1])};
  }

  void save(const std::string& path) override {
    std::vector<table> copies;
    std::vector<io::named_table> named;
    for (const io::named_table& each : load_.tables.named()) {
      copies.push_back(calls_.device.bring(model_.tables()[named.size()].weights()));
      named.push_back({each.name, copies.back().view()});
    }
    io::save_tables(path, named).throw_if_error();
  }

  [[nodiscard]] std::vector<std::int64_t> fault_counts() const override {
    return calls_.fault_counts();
  }

 private:
  const workload& load_;
  device_calls<Device> calls_;
  std::vector<table> memory_;
  trainer model_;
  training_step* step_ = nullptr;
  table fetched_;
  std::vector<float> state_;
};

}  // namespace rowpool::bench
