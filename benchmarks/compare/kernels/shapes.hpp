#pragma once

// The shapes of `./build.sh compare kernels`. Each is raced in every format.

#include <array>
#include <cstdint>
#include <string_view>

#include <rowpool/formats/row_layout.hpp>

namespace rowpool::bench {

inline constexpr std::array raced_formats = {row_format::fp32, row_format::fp16, row_format::int8,
                                             row_format::int4};

struct race_shape {
  std::string_view group;
  std::string_view name;
  int tables;
  std::int64_t rows;                   ///< Of each table, unless that would pass `bytes`.
  std::int64_t bytes;                  ///< Of all tables, at most.
  std::array<std::int64_t, 4> widths;  ///< The tables take those that are not 0 in turn.
  std::int64_t batch;
  std::int64_t shortest;  ///< Bag.
  std::int64_t longest;
  double zipf;  ///< 0 for uniform ids.
  bool weighted = false;

  [[nodiscard]] bool is_sequence() const { return group == "sequence"; }
  [[nodiscard]] bool is_hashed() const { return group == "hashed"; }
};

inline constexpr std::int64_t kib = 1 << 10;
inline constexpr std::int64_t mib = 1 << 20;
inline constexpr std::int64_t any_rows = std::int64_t{1} << 30;

inline constexpr std::array<race_shape, 20> race_shapes = {{
    {"in-cache", "w16-bags20", 4, 1000, 256 * kib, {16}, 512, 20, 20, 0},
    {"in-cache", "w32-bags1to10", 4, 1000, 256 * kib, {32}, 512, 1, 10, 0},
    {"in-cache", "w64-bags40", 2, 1000, 256 * kib, {64}, 256, 40, 40, 0},
    {"in-cache", "w128-bags20", 1, 1000, 256 * kib, {128}, 512, 20, 20, 0},
    {"one-hot", "w16-batch4096", 26, 1000000, 2048 * mib, {16}, 4096, 1, 1, 1.05},
    {"one-hot", "w64-batch256", 26, 1000000, 2048 * mib, {64}, 256, 1, 1, 1.05},
    {"one-hot", "w128-batch2048", 26, 1000000, 2048 * mib, {128}, 2048, 1, 1, 1.05},
    {"odd-widths", "w20", 8, 500000, 1024 * mib, {20}, 256, 0, 40, 1.05, true},
    {"odd-widths", "w100", 8, 500000, 1024 * mib, {100}, 256, 0, 40, 1.05, true},
    {"odd-widths", "w44to300", 8, 500000, 1024 * mib, {44, 72, 172, 300}, 256, 0, 40, 0, true},
    {"wide", "w768-bags32", 1, 50257, 1024 * mib, {768}, 128, 32, 32, 1.05},
    {"wide", "w1536-bags1", 1, 50257, 1024 * mib, {1536}, 512, 1, 1, 1.05},
    {"wide", "w4096-bags1to16", 1, 32000, 1024 * mib, {4096}, 64, 1, 16, 0},
    {"small", "w16to128-batch1", 100, 100000, 2048 * mib, {16, 32, 64, 128}, 1, 0, 6, 1.05},
    {"small", "w64-batch4", 100, 100000, 2048 * mib, {64}, 4, 1, 6, 0},
    {"small", "w32-batch8", 100, 10000, 2048 * mib, {32}, 8, 1, 5, 1.05},
    {"large", "w32", 8, any_rows, 2048 * mib, {32}, 512, 20, 20, 0},
    {"large", "w128", 8, any_rows, 2048 * mib, {128}, 512, 20, 20, 0},
    {"sequence", "w64", 4, 1000000, 1024 * mib, {64}, 128, 1, 100, 1.05},
    {"sequence", "w768", 1, 50257, 1024 * mib, {768}, 4, 512, 512, 1.05},
}};

/// Raced only in FP16.
inline constexpr std::array<race_shape, 4> hashed_shapes = {{
    {"hashed", "uniform-bags1", 1, 10000000, 2048 * mib, {64}, 8192, 1, 1, 0},
    {"hashed", "uniform-bags20", 1, 10000000, 2048 * mib, {64}, 2048, 20, 20, 0},
    {"hashed", "zipf-bags1", 1, 10000000, 2048 * mib, {64}, 8192, 1, 1, 1.05},
    {"hashed", "zipf-bags20", 1, 10000000, 2048 * mib, {64}, 2048, 20, 20, 1.05},
}};

}  // namespace rowpool::bench
