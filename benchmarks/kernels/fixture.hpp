#pragma once

// What the kernel benchmarks share. They are compiled once for each back end.

#include <functional>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include <rowpool/workload/generator.hpp>

#include "src/harness/device_memory.hpp"

#if defined(ROWPOOL_BENCH_CUDA)
#include "src/harness/cuda_device.hpp"
#else
#include "src/harness/cpu_device.hpp"
#endif

namespace rowpool::bench {

#if defined(ROWPOOL_BENCH_CUDA)
using chosen_device = cuda_device;
#else
using chosen_device = cpu_device;
#endif

/// One benchmark's memory and clock. Failures throw `error`.
class fixture : public device_memory<chosen_device> {
 public:
  fixture(benchmark::State& state, bool small, chosen_device on)
      : device_memory(std::move(on)),
        rows(small ? 64 : 1 << 18),
        batch(small ? 4 : 2048),
        state_(state) {}

  static constexpr std::int64_t features = 4;
  static constexpr std::int64_t bag_size = 20;
  const std::int64_t rows;
  const std::int64_t batch;

  [[nodiscard]] std::int64_t ids() const { return features * batch * bag_size; }

  /// With Zipf 1.05 ids.
  [[nodiscard]] workload::data_config config() const;
  /// Several, on the device.
  std::vector<bags> requests();

  /// On the device, with values in [-1, 1].
  mutable_table_view random_table(std::int64_t width, const row_layout& layout);
  tensor_view<float, 2> matrix(std::int64_t height, std::int64_t width) {
    return view(allocate<float>(height * width).data(), height, width);
  }

  /// Times `call(number)`, which handles so many items. `record` is where it reports bad data.
  void time(std::int64_t items, const fault_record* record,
            const std::function<status(std::size_t)>& call);

 private:
  benchmark::State& state_;
  std::vector<io::stored_request> on_host_;
};

void add(const std::string& name, std::function<void(fixture&)> body);

void add_lookups();
void add_training();
void add_operators();
void add_caches();
void add_workloads();

}  // namespace rowpool::bench
