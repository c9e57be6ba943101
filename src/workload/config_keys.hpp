#pragma once

// The JSON keys of each config, for reading and writing alike. `key(name, member, need)` is called
// for each; `Config` may be const.

#include <concepts>

#include <rowpool/workload/config.hpp>

namespace rowpool::workload::detail {

enum class need : std::uint8_t { required, optional };

/// Rowpool's additions lie under this key at the top, where FBGEMM ignores what it does not know.
inline constexpr const char* extension_key = "rowpool";

struct extension {
  static constexpr std::int64_t current_version = 1;

  std::int64_t version = current_version;
  std::vector<double> feature_sigmas{};
};

template <class Config, class Plain>
concept is = std::same_as<const Config, const Plain>;

void for_each_key(is<extension> auto& config, const auto& key) {
  key("version", config.version, need::required);
  key("sigma_Ls", config.feature_sigmas, need::optional);
}

void for_each_key(is<id_distribution> auto& config, const auto& key) {
  key("heavy_hitters", config.heavy_hitters, need::required);
  key("zipf_q", config.zipf_q, need::required);
  key("zipf_s", config.zipf_s, need::required);
  key("index_dtype", config.index_type, need::required);
  key("offset_dtype", config.offset_type, need::required);
}

void for_each_key(is<batch_shape> auto& config, const auto& key) {
  key("B", config.size, need::required);
  key("sigma_B", config.sigma, need::optional);
  key("vbe_distribution", config.spread, need::optional);
  key("vbe_num_ranks", config.ranks, need::optional);
  key("Bs", config.feature_sizes, need::optional);
}

void for_each_key(is<bag_shape> auto& config, const auto& key) {
  key("L", config.length, need::required);
  key("sigma_L", config.sigma, need::optional);
  key("length_distribution", config.spread, need::optional);
  key("Ls", config.feature_lengths, need::optional);
}

void for_each_key(is<data_config> auto& config, const auto& key) {
  key("T", config.features, need::required);
  key("E", config.rows, need::required);
  key("D", config.width, need::required);
  key("mixed_dim", config.mixed_widths, need::required);
  key("weighted", config.weighted, need::required);
  key("batch_params", config.batch, need::required);
  key("indices_params", config.ids, need::required);
  key("pooling_params", config.bags, need::required);
  key("use_cpu", config.use_cpu, need::optional);
  key("Es", config.feature_rows, need::optional);
  key("Ds", config.feature_widths, need::optional);
  key("max_indices", config.max_indices, need::optional);
  key("embedding_specs", config.tables, need::optional);
  key("feature_table_map", config.feature_table_map, need::optional);
  key("indices_params_list", config.feature_ids, need::optional);
}

void for_each_key(is<benchmark_config> auto& config, const auto& key) {
  key("iterations", config.iterations, need::required);
  key("num_requests", config.requests, need::required);
  key("warmup_iterations", config.warm_up_iterations, need::required);
  key("flush_gpu_cache_size_mb", config.flush_mebibytes, need::required);
  key("export_trace", config.export_trace, need::required);
  key("trace_url", config.trace_url, need::required);
  key("upload_perf_data", config.upload_perf_data, need::required);
}

}  // namespace rowpool::workload::detail
