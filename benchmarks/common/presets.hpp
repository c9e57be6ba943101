#pragma once

// The shapes of public models. Their owners give no distribution of ids, so ours is Zipf 1.05.

#include <array>

#include <rowpool/workload/config.hpp>

namespace rowpool::bench {

inline constexpr std::array preset_names{"dlrm-v2", "criteo-kaggle"};

/// MLPerf's DLRM-DCNv2, with the batch of one of its eight GPUs.
inline workload::data_config dlrm_v2() {
  return {.features = 26,
          .width = 128,
          .batch = {.size = 8192},
          .ids = {.zipf_s = 1.05},
          .bags = {.feature_lengths = {3, 2, 1, 2, 6, 1, 1,  1,   1,  7,  3, 8, 1,
                                       6, 9, 5, 1, 1, 1, 12, 100, 27, 10, 3, 1, 1}},
          .feature_rows = {40000000, 39060,    17295,    7424,     20265,  3,     7122, 1543, 63,
                           40000000, 3067956,  405282,   10,       2209,   11938, 155,  4,    976,
                           14,       40000000, 40000000, 40000000, 590152, 12973, 108,  36}};
}

/// DLRM on Criteo's Display Advertising Challenge.
inline workload::data_config criteo_kaggle() {
  return {.features = 26,
          .width = 16,
          .ids = {.zipf_s = 1.05},
          .bags = {.length = 1},
          .feature_rows = {1460,  583,  10131227, 2202608, 305, 24,     12517,   633,   3,
                           93145, 5683, 8351593,  3194,    27,  14992,  5461306, 10,    5652,
                           2173,  4,    7046547,  18,      15,  286181, 105,     142572}};
}

inline workload::data_config preset(int position) {
  return position == 0 ? dlrm_v2() : criteo_kaggle();
}

}  // namespace rowpool::bench
