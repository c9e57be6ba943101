#include "src/workload/shapes.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace rowpool::workload::detail {
namespace {

/// As FBGEMM draws: a normal value is cut toward zero, and a uniform one ends at `sigma`.
std::int64_t draw_size(std::int64_t mean, std::int64_t sigma, spread how, random_stream& random) {
  return how == spread::uniform
             ? mean + random.below(sigma - mean + 1)
             : static_cast<std::int64_t>(static_cast<double>(mean) +
                                         static_cast<double>(sigma) * random.normals().first);
}

std::int64_t draw_width(const data_config& config, random_stream& random) {
  const std::int64_t width = std::min(config.width, std::int64_t{1} << 60);
  return config.mixed_widths ? rowpool::detail::round_up(
                                   std::max<std::int64_t>(width / 2 + random.below(width), 1), 4)
                             : config.width;
}

/// Log-normal, as real lengths roughly are, and rounded so that they keep their mean.
std::vector<std::int64_t> lengths_around(double mean, double sigma, std::int64_t bags,
                                         random_stream& random) {
  const double fraction = mean - std::floor(mean);
  const double beyond_rounding = sigma * sigma - fraction * (1 - fraction);
  std::vector<double> ends(static_cast<std::size_t>(bags), 1);
  if (beyond_rounding > 0 && mean > 0) {
    const double deviation =
        std::sqrt(rowpool::detail::exact_log(1 + std::min(beyond_rounding / (mean * mean), 1e12)));
    std::ranges::generate(
        ends, [&] { return rowpool::detail::exact_exp(deviation * random.normals().first); });
  }
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<std::int64_t> lengths;
  lengths.reserve(ends.size());
  std::int64_t before = 0;
  for (const double end : ends) {
    const std::int64_t rounded =
        std::llround(end * (static_cast<double>(bags) / ends.back()) * mean);
    lengths.push_back(rounded - std::exchange(before, rounded));
  }
  return lengths;
}

}  // namespace

drawn_tables draw_tables(const data_config& config, random_stream random) {
  drawn_tables drawn{config.tables, config.feature_table_map};
  if (drawn.of_feature.empty()) {
    drawn.of_feature.resize(static_cast<std::size_t>(config.features));
    std::iota(drawn.of_feature.begin(), drawn.of_feature.end(), 0);
  }
  if (drawn.shapes.empty()) {
    drawn.shapes.assign(static_cast<std::size_t>(std::ranges::max(drawn.of_feature)) + 1,
                        {0, config.width});
    for (std::int64_t f = 0; f < config.features; ++f) {
      table_shape& own = drawn.shapes.data()[drawn.of_feature.data()[f]];
      own = {std::max(own.rows, entry_or(config.feature_rows, f, config.rows)),
             entry_or(config.feature_widths, f, draw_width(config, random))};
    }
  }
  return drawn;
}

std::int64_t ranks_of(const batch_shape& batch) {
  const auto& sizes = batch.feature_sizes;
  const bool differ = std::ranges::adjacent_find(sizes, std::not_equal_to{}) != sizes.end();
  return batch.sigma || differ ? batch.ranks.value_or(1) : 0;
}

std::vector<std::int64_t> draw_batch_sizes(const data_config& config, random_stream random) {
  const batch_shape& batch = config.batch;
  const std::int64_t ranks = std::max<std::int64_t>(ranks_of(batch), 1);
  std::vector<std::int64_t> sizes;
  for (std::int64_t f = 0; f < config.features; ++f) {
    const std::int64_t total = entry_or(batch.feature_sizes, f, batch.size);
    for (std::int64_t rank = 0; rank < ranks; ++rank) {
      sizes.push_back(batch.sigma && batch.feature_sizes.empty()
                          ? std::max<std::int64_t>(
                                std::abs(draw_size(total, *batch.sigma, batch.spread, random)), 1)
                          : total / ranks + (rank < total % ranks ? 1 : 0));
    }
  }
  return sizes;
}

std::vector<std::int64_t> draw_lengths(const bag_shape& shape, std::int64_t feature,
                                       std::int64_t bags, random_stream random) {
  if (!shape.feature_lengths.empty()) {
    return lengths_around(shape.feature_lengths.data()[feature],
                          entry_or(shape.feature_sigmas, feature, 0.0), bags, random);
  }
  std::vector<std::int64_t> lengths(static_cast<std::size_t>(bags), shape.length);
  if (const std::optional<std::int64_t> sigma = shape.sigma) {
    std::ranges::generate(lengths, [&] {
      return std::max<std::int64_t>(draw_size(shape.length, *sigma, shape.spread, random), 0);
    });
  }
  return lengths;
}

}  // namespace rowpool::workload::detail
