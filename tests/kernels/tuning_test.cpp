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

TEST_CASE("a warp's share grows only while every multiprocessor has work") {
  const auto warps = [](std::int64_t bags, std::int64_t length, row_coverage rows = {8, 1, 1}) {
    return pooled_warps(a100, rows, 1, bags, bags * length);
  };
  CHECK(warps(1, 20) == 1);
  CHECK(warps(1000, 20) == 1000);
  CHECK(warps(10000, 20) == a100.busy_warps());
  CHECK(warps(10000, 20, {1, 1, 2}) == 2 * a100.busy_warps());
  CHECK(warps(1 << 20, 21) == (1 << 20) / 10 + 1);
  CHECK(warps(1 << 20, 1000) == 1 << 20);
  CHECK(warps(1LL << 40, 1) == 1 << 22);
  // Fewer rows than a warp has in flight would not end sooner.
  CHECK(warps(1024, 1) == 1024 / 16);
  CHECK(sequence_warps(a100, {8, 8, 1}, 1, 8192) == a100.busy_warps() / 8);
  CHECK(conversion_shape(a100, 1LL << 30).blocks == 4 * a100.full_grid());
}

TEST_CASE("every feature has a warp") {
  CHECK(pooled_warps(a100, {8, 1, 1}, 300, 0, 0) == 300);
  CHECK(sequence_warps(a100, {8, 1, 1}, 300, 1) == 300);
  CHECK(grouping_warps(a100, 300, 300, 0) >= 300);
}

TEST_CASE("an update's run has rows for all of a warp's groups") {
  CHECK(ints{training_lanes(1), training_lanes(17), training_lanes(128), training_lanes(999)} ==
        ints{2, 4, 16, 32});
  CHECK(update_shape(a100, 1000, 16).run == 32);
  CHECK(update_shape(a100, 1000, 128).run == 4);
  CHECK(update_shape(a100, 1 << 20, 128).run == 32);
}

TEST_CASE("a few very long bags fill the device, and short requests take no second launch") {
  CHECK(splits_long_bags(a100, 4'000'000));
  CHECK(long_bag_blocks(a100, max_pieces(4'000'000)) == a100.full_grid());
  CHECK_FALSE(splits_long_bags(a100, 500));
}

}  // namespace
}  // namespace rowpool::test
