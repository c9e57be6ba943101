#pragma once

// The click model that train_clicks trains and serve_clicks serves.

#include <Eigen/Core>
#include <string>

namespace clicks {

inline constexpr int counts = 13;
inline constexpr int categories = 26;
inline constexpr int rows = 1 << 14;  // Categories are hashed into these.
inline constexpr int width = 8;
/// The first layer reads the embeddings, then the counts, and then a 1 for its bias.
inline constexpr int embedded = categories * width;
inline constexpr int hidden = 32;

using matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

inline std::string table_name(std::size_t category) {
  return "category" + std::to_string(101 + category).substr(1);
}

}  // namespace clicks
