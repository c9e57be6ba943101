#pragma once

// The shape, requests and clock that the GPU's lookup and training cases share.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include <rowpool/rowpool.hpp>

#include "src/harness/cuda_runtime.hpp"
#include "src/harness/random.hpp"
#include "src/harness/timing.hpp"

namespace rowpool::bench {

inline constexpr std::int64_t tables = 8;
inline constexpr std::int64_t bag_size = 20;

struct settings {
  std::int64_t batch = 65536;
  std::int64_t mebibytes = 1024;
  std::int64_t iterations = 21;
  std::string json_file;
};

/// A few requests on the device, which calls take in turn.
class grid_requests {
 public:
  grid_requests(const cudart::stream& stream, const settings& options, std::int64_t rows,
                double zipf) {
    std::vector<std::int32_t> values(static_cast<std::size_t>(tables * options.batch + 1));
    std::ranges::generate(values, [next = -bag_size]() mutable {
      return static_cast<std::int32_t>(next += bag_size);
    });
    offsets_ = cudart::array(stream, values);
    values.resize(static_cast<std::size_t>(values.back()));
    random_stream random(1, 1);
    const id_sampler sample(rows, zipf);
    for (auto& each : indices_) {
      std::ranges::generate(values, [&] { return static_cast<std::int32_t>(sample(random)); });
      each = cudart::array(stream, values);
      if (first_indices_.empty()) {
        first_indices_ = values;
      }
    }
  }

  bags operator[](std::size_t call) const { return {indices_[call % indices_.size()], offsets_}; }

  /// Those of call 0, on the host.
  [[nodiscard]] std::span<const std::int32_t> first_indices() const { return first_indices_; }

 private:
  cudart::array<std::int32_t> offsets_;
  std::array<cudart::array<std::int32_t>, 3> indices_;
  std::vector<std::int32_t> first_indices_;
};

/// An untimed call keeps the device busy while the host queues each timed one.
template <class Call>
double median_seconds(const cudart::stream& stream, const settings& options, const Call& call) {
  return bench::median_seconds(static_cast<int>(options.iterations), [&](std::size_t i) {
    call(2 * i);
    return stream.seconds([&] { call(2 * i + 1); });
  });
}

/// Prints the time of each training case, and returns them as JSON objects between commas.
std::string time_training(const cudart::stream& stream, const settings& options);

}  // namespace rowpool::bench
