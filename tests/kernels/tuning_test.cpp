// The launch choices, which need no device.

#include <rowpool/kernels/cuda/detail/device_feature.hpp>

#include "tests/support/test.hpp"

namespace rowpool::test {
namespace {

using namespace detail::gpu;

constexpr gpu_traits a100{80, 108};

TEST_CASE("lanes and loads follow a row's own size and alignment") {
  alignas(16) static constexpr std::array<std::byte, 32> memory{};
  const auto chosen = [](const row_layout& layout, std::int64_t width, std::size_t offset = 0) {
    table_view rows(memory.data() + offset, 1, width, layout);
    if (layout.scales == scale_placement::separate) {
      rows.scales = rows.biases = memory.data();
    }
    const device_feature made = prepare_feature(rows, {});
    return ints{made.lanes, made.load_bytes};
  };
  using enum row_format;
  CHECK(chosen({fp32}, 128) == ints{32, 16});
  CHECK(chosen({fp32}, 4096) == ints{32, 16});
  CHECK(chosen({fp32}, 32) == ints{8, 16});
  CHECK(chosen({fp32}, 32, 8) == ints{16, 8});
  CHECK(chosen({fp32}, 1) == ints{4, 4});
  CHECK(chosen({fp16}, 128) == ints{16, 16});
  CHECK(chosen({fp16}, 127) == ints{32, 1});
  CHECK(chosen({int8}, 128) == ints{32, 4});
  CHECK(chosen({int8, scale_placement::separate}, 128) == ints{8, 16});
  CHECK(chosen({int4, scale_placement::separate}, 128) == ints{8, 8});
}

TEST_CASE("runs grow only while every multiprocessor has work") {
  const auto shape = [](std::int64_t bags, std::int64_t length, int groups = 1) {
    const launch_shape made = pooled_shape(a100, groups, bags, bags, bags * length);
    return ints{made.blocks, made.run};
  };
  CHECK(shape(1, 20) == ints{1, 1});
  CHECK(shape(1000, 20) == ints{250, 1});
  CHECK(shape(16384, 20) == ints{512, 8});
  CHECK(shape(1 << 20, 1) == ints{1 << 14, 16});
  CHECK(shape(1 << 20, 100) == ints{1 << 18, 1});
  CHECK(shape(1 << 20, 100, 8) == ints{1 << 15, 8});
  CHECK(shape(100, 30000, 8) == ints{25, 1});
  CHECK(gather_shape(a100, 1LL << 30).blocks == 4 * a100.full_grid());
  CHECK(shape(1LL << 40, 1)[0] == 1 << 20);
  CHECK(gpu_traits{120, 170}.policy().architecture == 90);
  CHECK(gpu_traits{61, 20}.policy().architecture == 0);
}

TEST_CASE("a grid that is captured with few bags can serve many") {
  CHECK(pooled_shape(a100, 1, 0, 1 << 20, 1 << 22).blocks == a100.full_grid());
}

TEST_CASE("a few very long bags fill the device, and short requests take no second launch") {
  CHECK(splits_long_bags(a100, 4'000'000));
  CHECK(long_bag_blocks(a100, max_pieces(4'000'000)) == a100.full_grid());
  CHECK_FALSE(splits_long_bags(a100, 500));
}

}  // namespace
}  // namespace rowpool::test
