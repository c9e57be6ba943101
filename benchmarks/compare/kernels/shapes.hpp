#pragma once

// The shapes of `./build.sh compare kernels`.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <rowpool/formats/row_format.hpp>

namespace rowpool::bench {

inline constexpr std::array raced_formats = {row_format::fp32, row_format::fp16, row_format::int8,
                                             row_format::int4};

enum class race_call : std::uint8_t { pooled, sequence, scores };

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
  race_call call = race_call::pooled;

  [[nodiscard]] std::string name_in(row_format format) const {
    return detail::concat(to_string(format), "-", name);
  }
  [[nodiscard]] bool is_sequence() const { return call == race_call::sequence; }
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
    {"sequence",
     "w64",
     4,
     1000000,
     1024 * mib,
     {64},
     128,
     1,
     100,
     1.05,
     false,
     race_call::sequence},
    {"sequence",
     "w768",
     1,
     50257,
     1024 * mib,
     {768},
     4,
     512,
     512,
     1.05,
     false,
     race_call::sequence},
}};

/// Raced only in FP16.
inline constexpr std::array<race_shape, 4> hashed_shapes = {{
    {"hashed", "uniform-bags1", 1, 10000000, 2048 * mib, {64}, 8192, 1, 1, 0},
    {"hashed", "uniform-bags20", 1, 10000000, 2048 * mib, {64}, 2048, 20, 20, 0},
    {"hashed", "zipf-bags1", 1, 10000000, 2048 * mib, {64}, 8192, 1, 1, 1.05},
    {"hashed", "zipf-bags20", 1, 10000000, 2048 * mib, {64}, 2048, 20, 20, 1.05},
}};

/// Token tables, in Q8_0 and Q4_0.
inline constexpr std::array<race_shape, 6> token_shapes = {{
    {"blocks",
     "w256-sequence",
     1,
     262144,
     2048 * mib,
     {256},
     1,
     512,
     512,
     1.05,
     false,
     race_call::sequence},
    {"blocks",
     "w1024-sequence",
     1,
     151936,
     2048 * mib,
     {1024},
     1,
     2048,
     2048,
     1.05,
     false,
     race_call::sequence},
    {"blocks",
     "w4096-sequence",
     1,
     128256,
     2048 * mib,
     {4096},
     1,
     128,
     128,
     1.05,
     false,
     race_call::sequence},
    {"blocks", "w256-bags20", 1, 262144, 2048 * mib, {256}, 256, 20, 20, 0},
    {"blocks", "w768-bags4to40", 1, 50257, 2048 * mib, {768}, 128, 4, 40, 1.05},
    {"blocks", "w4096-bags1to16", 1, 128256, 2048 * mib, {4096}, 64, 1, 16, 0},
}};

/// In each block format. FP16 has the same rows.
inline constexpr std::array<race_shape, 3> large_block_shapes = {{
    {"blocks-fp16", "w256-bags20", 1, 2000000, 1024 * mib, {256}, 256, 20, 20, 0},
    {"blocks-fp16", "w2048-bags8", 1, 250000, 1024 * mib, {2048}, 128, 8, 8, 0},
    {"blocks-fp16",
     "w1024-sequence",
     1,
     500000,
     1024 * mib,
     {1024},
     1,
     512,
     512,
     0,
     false,
     race_call::sequence},
}};

inline constexpr std::array scored_formats = {row_format::fp32, row_format::fp16, row_format::int8,
                                              row_format::int4, row_format::q4_0};

/// A bag is one query's candidates.
inline constexpr std::array<race_shape, 4> scoring_shapes = {{
    {"scoring", "w64-cached", 1, 1000, 2048 * mib, {64}, 32, 500, 500, 0, false, race_call::scores},
    {"scoring", "w64", 1, 2000000, 2048 * mib, {64}, 32, 500, 500, 1.05, false, race_call::scores},
    {"scoring",
     "w128-lists10to100",
     1,
     1000000,
     2048 * mib,
     {128},
     256,
     10,
     100,
     0,
     false,
     race_call::scores},
    {"scoring",
     "w768",
     1,
     100000,
     2048 * mib,
     {768},
     4,
     1000,
     1000,
     1.05,
     false,
     race_call::scores},
}};

}  // namespace rowpool::bench
