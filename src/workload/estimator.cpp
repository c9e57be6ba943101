#include <algorithm>
#include <cmath>
#include <numeric>

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/io/detail/request_checks.hpp>
#include <rowpool/workload/estimator.hpp>

#include "src/support/catching.hpp"
#include "src/workload/config_checks.hpp"
#include "src/workload/tail_fit.hpp"

namespace rowpool::workload {
namespace {

using namespace detail;

constexpr std::size_t most_hitters = 20;
constexpr double most_hitters_share = 0.9;

integer_type type_of(const index_span& values) {
  return values.element_bytes() == 4 && !values.is_uint32() ? integer_type::int32
                                                            : integer_type::int64;
}

/// Moves the commonest ids out of `counts`.
std::vector<double> take_hitters(id_counts& counts) {
  std::vector<double> hitters;
  double share = 0;
  while (!counts.ids.empty() && hitters.size() < most_hitters && share <= most_hitters_share) {
    auto& [uses, ids] = *counts.ids.begin();
    share += hitters.emplace_back(static_cast<double>(uses) / static_cast<double>(counts.uses));
    if (--ids == 0) {
      counts.ids.erase(counts.ids.begin());
    }
  }
  return hitters;
}

id_estimate estimate(index_span ids, std::int64_t rows) {
  const bool known = rows != unknown_rows;
  id_counts counts = count_ids(ids, (known ? rows : int64_max) - 1);
  id_estimate found{{.heavy_hitters = take_hitters(counts), .index_type = type_of(ids)},
                    known ? rows : counts.largest + 1,
                    counts.uses,
                    counts.distinct,
                    counts.largest};
  if (!counts.ids.empty()) {
    const fitted_tail tail = fit_tail(found.ids.heavy_hitters, counts.ids, found.rows, !known);
    found.ids.zipf_q = tail.q;
    found.ids.zipf_s = tail.s;
    found.rows = tail.rows;
  }
  return found;
}

class moments {
 public:
  void add(std::int64_t whole) {
    const auto value = static_cast<double>(whole);
    const double before = value - mean_;
    mean_ += before / ++count_;
    squares_ += before * (value - mean_);
  }

  [[nodiscard]] double deviation() const { return count_ > 1 ? std::sqrt(squares_ / count_) : 0; }

  /// As FBGEMM's reporter gives them: rounded up, and the deviation that of a sample.
  [[nodiscard]] std::int64_t whole_mean() const {
    return static_cast<std::int64_t>(std::clamp(std::ceil(mean_ - 1e-6), 1.0, 0x1p62));
  }
  [[nodiscard]] std::int64_t whole_deviation() const {
    return count_ > 1 ? static_cast<std::int64_t>(std::ceil(std::sqrt(squares_ / (count_ - 1))))
                      : 0;
  }

 private:
  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

moments moments_of(const std::vector<std::int64_t>& values) {
  moments found;
  for (const std::int64_t each : values) {
    found.add(each);
  }
  return found;
}

status check_request(const io::stored_request& request, std::span<const table_shape> tables) {
  ROWPOOL_TRY(io::detail::check_request(request, std::ssize(tables)));
  for (std::size_t t = 0; t < tables.size(); ++t) {
    if (tables[t].rows < unknown_rows || tables[t].width < 1) {
      return invalid("table ", t, " is ", tables[t].rows, " x ", tables[t].width,
                     "; expected 0 or more rows, or unknown_rows, of width 1 or more");
    }
  }
  const bags all = request.view();
  for (std::int64_t i = 0; i < all.offsets.size(); ++i) {
    const std::int64_t least = i > 0 ? all.offsets[i - 1] : 0;
    if (all.offsets[i] < least || all.offsets[i] > all.indices.size()) {
      return fail(errc::bad_offsets, "offset ", i, " is ", all.offsets[i], "; expected from ",
                  least, " to ", all.indices.size());
    }
  }
  return all.offsets.size() > 1 ? status{} : invalid("the request has no bags");
}

class config_builder {
 public:
  config_builder(const io::stored_request& request, std::span<const table_shape> tables)
      : request_(request), all_(request.view()), given_(tables) {
    config_.feature_table_map = request.feature_table_map;
    if (request.feature_table_map.empty()) {
      config_.feature_table_map.resize(tables.size());
      std::iota(config_.feature_table_map.begin(), config_.feature_table_map.end(), 0);
    }
    config_.features = std::ssize(config_.feature_table_map);
    config_.weighted = !request.weights.empty();
    for (const table_shape& each : tables) {
      config_.tables.push_back({std::max<std::int64_t>(each.rows, 1), each.width});
    }
  }

  data_config build() && {
    config_.batch.size = (all_.offsets.size() - 1) / config_.features;
    std::int64_t first_bag = 0;
    for (std::int64_t f = 0; f < config_.features; ++f) {
      const std::int64_t* sizes = request_.batch_sizes.data() + f * request_.ranks;
      const std::int64_t count =
          request_.ranks > 0 ? std::reduce(sizes, sizes + request_.ranks) : config_.batch.size;
      add_feature(config_.feature_table_map.data()[f], first_bag, count);
      first_bag += count;
    }
    summarize();
    return std::move(config_);
  }

 private:
  [[nodiscard]] index_span ids_in(std::int64_t first_bag, std::int64_t bags) const {
    const std::int64_t first = all_.offsets[first_bag];
    return all_.indices.subspan(first, all_.offsets[first_bag + bags] - first);
  }

  [[nodiscard]] id_distribution with_types(id_estimate found) const {
    found.ids.offset_type = type_of(all_.offsets);
    if (!std::in_range<std::int32_t>(found.rows - 1)) {
      found.ids.index_type = integer_type::int64;
    }
    return std::move(found.ids);
  }

  /// FBGEMM wants a row and a bag in every feature, so an empty feature gets an empty bag.
  void add_feature(std::int64_t table, std::int64_t first_bag, std::int64_t bags) {
    moments lengths;
    for (std::int64_t bag = first_bag; bag < first_bag + bags; ++bag) {
      lengths.add(all_.offsets[bag + 1] - all_.offsets[bag]);
      all_lengths_.add(all_.offsets[bag + 1] - all_.offsets[bag]);
    }
    const index_span ids = ids_in(first_bag, bags);
    const id_estimate found = estimate(ids, given_.data()[table].rows);
    table_shape& shape = config_.tables.data()[table];
    shape.rows = std::max(shape.rows, found.rows);
    config_.feature_rows.push_back(std::max<std::int64_t>(found.rows, 1));
    config_.feature_widths.push_back(shape.width);
    config_.feature_ids.push_back(with_types(found));
    config_.batch.feature_sizes.push_back(std::max<std::int64_t>(bags, 1));
    config_.bags.feature_lengths.push_back(static_cast<double>(found.count) /
                                           static_cast<double>(config_.batch.feature_sizes.back()));
    config_.bags.feature_sigmas.push_back(lengths.deviation());
  }

  void summarize() {
    config_.rows = moments_of(config_.feature_rows).whole_mean();
    config_.width = moments_of(config_.feature_widths).whole_mean();
    config_.mixed_widths = moments_of(config_.feature_widths).deviation() > 0;
    config_.bags.length = all_lengths_.whole_mean();
    if (all_lengths_.deviation() > 0) {
      config_.bags.sigma = all_lengths_.whole_deviation();
    }
    if (std::ranges::max(config_.bags.feature_sigmas) == 0) {
      config_.bags.feature_sigmas.clear();
    }
    if (request_.ranks > 0) {
      config_.batch.sigma = moments_of(request_.batch_sizes).whole_deviation();
      config_.batch.ranks = request_.ranks;
    }
    config_.ids = config_.features == 1
                      ? config_.feature_ids[0]
                      : with_types(estimate(ids_in(0, all_.offsets.size() - 1),
                                            std::ranges::max(config_.feature_rows)));
  }

  const io::stored_request& request_;
  bags all_;
  std::span<const table_shape> given_;
  moments all_lengths_;
  data_config config_;
};

}  // namespace

result<id_estimate> estimate_ids(index_span ids, std::int64_t rows) {
  if (rows < unknown_rows) {
    return invalid("rows is ", rows, "; expected 0 or more, or unknown_rows");
  }
  ROWPOOL_TRY(check_array("ids", ids));
  return catching([&]() -> result<id_estimate> { return estimate(ids, rows); });
}

result<data_config> estimate_config(const io::stored_request& request,
                                    std::span<const table_shape> tables) {
  ROWPOOL_TRY(check_request(request, tables));
  return catching([&]() -> result<data_config> { return config_builder(request, tables).build(); });
}

}  // namespace rowpool::workload
