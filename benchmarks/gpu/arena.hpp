#pragma once

// The memory of all tables. It repeats one block of random rows, so that device copies fill it in
// milliseconds and the host can check any result from the block.

#include <algorithm>
#include <cstdint>
#include <vector>

#include <rowpool/rowpool.hpp>

#include "src/harness/cuda_runtime.hpp"
#include "src/harness/random.hpp"

namespace rowpool::gpu_cases {

inline constexpr std::int64_t sector_bytes = 32;

inline std::vector<float> random_floats(std::int64_t count, std::uint64_t seed) {
  bench::random_stream random(seed, 0);
  std::vector<float> values(static_cast<std::size_t>(count));
  std::ranges::generate(values, [&] { return random.centred(); });
  return values;
}

class arena {
 public:
  /// A prime, so that an address that wraps at a power of two reads other values.
  static constexpr std::int64_t period = 4099;

  explicit arena(std::int64_t bytes) : memory_(bytes) {}

  void fill(const cudart::stream& stream, row_format format, std::int64_t width) {
    const std::vector<float> values = random_floats(period * width, 1);
    block_ = quantize(view(values.data(), period, width), format).value();
    std::size_t filled = std::min(static_cast<std::size_t>(period * stride()), memory_.size());
    stream.copy(data(), block().data, filled);
    for (; filled < memory_.size(); filled *= 2) {
      stream.queue_copy(data() + filled, data(), std::min(filled, memory_.size() - filled));
    }
  }

  [[nodiscard]] std::byte* data() const { return memory_.data(); }
  [[nodiscard]] std::int64_t bytes() const { return std::ssize(memory_); }
  [[nodiscard]] std::int64_t stride() const { return block().row_stride; }

  /// On the host. Row r of the arena starts as its row `r % period`.
  [[nodiscard]] table_view block() const { return block_.view(); }

  [[nodiscard]] mutable_table_view rows() const {
    mutable_table_view all(data(), bytes() / stride(), block().width, block().layout);
    all.row_stride = stride();
    return all;
  }

  /// The sectors that these rows lie in, if row 0 starts a sector.
  [[nodiscard]] std::int64_t sectors_of(std::span<const std::int32_t> ids) const {
    const std::int64_t size = stride();
    std::int64_t sectors = 0;
    for (const std::int64_t id : ids) {
      sectors += detail::ceil_div(id * size % sector_bytes + size, sector_bytes);
    }
    return sectors;
  }

 private:
  cudart::array<std::byte> memory_;
  table block_;
};

}  // namespace rowpool::gpu_cases
