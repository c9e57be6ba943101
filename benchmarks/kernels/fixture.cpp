#include "benchmarks/kernels/fixture.hpp"

#include "src/harness/random.hpp"

namespace rowpool::bench {

workload::data_config fixture::config() const {
  return {.features = features,
          .rows = rows,
          .batch = {.size = batch},
          .ids = {.zipf_s = 1.05},
          .bags = {.length = bag_size}};
}

std::vector<bags> fixture::requests() {
  workload::generator source = workload::generator::make(config()).value();
  while (on_host_.size() < 16) {
    on_host_.push_back(source.next().value());
  }
  return place(on_host_);
}

mutable_table_view fixture::random_table(std::int64_t width, const row_layout& layout) {
  random_stream random(1, 0);
  std::vector<float> values(static_cast<std::size_t>(rows * width));
  std::ranges::generate(values, [&] { return random.centred(); });
  const table encoded = quantize(view(values.data(), rows, width), layout).value();
  return copy_of(encoded.view());
}

void fixture::time(std::int64_t items, const fault_record* record,
                   const std::function<status(std::size_t)>& call) {
  std::size_t number = 0;
  const auto run = [&] { call(number++).throw_if_error(); };
  run();
  (record != nullptr ? fault_in(record) : status{}).throw_if_error();
  while (state_.KeepRunning()) {
    state_.SetIterationTime(device.seconds(run));
  }
  state_.SetItemsProcessed(items * state_.iterations());
}

}  // namespace rowpool::bench
