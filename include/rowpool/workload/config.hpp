#pragma once

// FBGEMM's TBEDataConfig and TBEBenchmarkingConfig. Comments and errors name their JSON keys, and
// docs/workloads.md says what each does.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/core/status.hpp>

namespace rowpool::workload {

/// The width of a request's indices or offsets.
enum class integer_type : std::uint8_t { int32, int64 };

/// How sizes vary: normally around a mean, or uniformly from "the mean" up to "sigma".
enum class spread : std::uint8_t { normal, uniform };

/// The exponent that stands for uniform ids, since FBGEMM refuses 0.
inline constexpr double uniform_exponent = 1e-9;

/// The id of rank k, from 0, has the share `heavy_hitters[k]`. Later ranks divide the rest in
/// proportion to (k + q)^-s.
struct id_distribution {
  std::vector<double> heavy_hitters{};
  double zipf_q = 1;
  double zipf_s = uniform_exponent;
  std::optional<integer_type> index_type{};   ///< index_dtype. By default the narrowest that fits.
  std::optional<integer_type> offset_type{};  ///< offset_dtype. By default the narrowest that fits.

  bool operator==(const id_distribution&) const = default;
};

/// batch_params: the bags of each feature in a request.
struct batch_shape {
  std::int64_t size = 512;                    ///< B
  std::optional<std::int64_t> sigma{};        ///< sigma_B. If given, the batch is variable.
  workload::spread spread = spread::normal;   ///< vbe_distribution
  std::optional<std::int64_t> ranks{};        ///< vbe_num_ranks
  std::vector<std::int64_t> feature_sizes{};  ///< Bs, over all ranks. They override B.

  bool operator==(const batch_shape&) const = default;
};

/// pooling_params: the ids in each bag.
struct bag_shape {
  std::int64_t length = 20;                  ///< L
  std::optional<std::int64_t> sigma{};       ///< sigma_L
  workload::spread spread = spread::normal;  ///< length_distribution
  std::vector<double> feature_lengths{};     ///< Ls, which are means. They override L and sigma_L.
  std::vector<double> feature_sigmas{};      ///< rowpool.sigma_Ls: deviations from those means.

  bool operator==(const bag_shape&) const = default;
};

/// An entry of embedding_specs.
struct table_shape {
  std::int64_t rows = 0;
  std::int64_t width = 0;

  bool operator==(const table_shape&) const = default;
};

/// The shape of a model's tables and requests. An empty list is one that is not given; the others,
/// but for `tables`, have an entry for each feature.
struct data_config {
  std::int64_t features = 1;    ///< T
  std::int64_t rows = 100'000;  ///< E
  std::int64_t width = 128;     ///< D
  bool mixed_widths = false;    ///< mixed_dim
  bool weighted = false;
  batch_shape batch{};
  id_distribution ids{};  ///< indices_params
  bag_shape bags{};
  bool use_cpu = false;                        ///< Only kept: callers choose the device.
  std::vector<std::int64_t> feature_rows{};    ///< Es
  std::vector<std::int64_t> feature_widths{};  ///< Ds
  std::optional<std::int64_t> max_indices{};   ///< Only checked and kept.
  std::vector<table_shape> tables{};           ///< embedding_specs
  std::vector<std::int64_t> feature_table_map{};
  std::vector<id_distribution> feature_ids{};  ///< indices_params_list

  bool operator==(const data_config&) const = default;
};

/// How a benchmark repeats its calls.
struct benchmark_config {
  std::int64_t iterations = 100;
  std::int64_t requests = 100;          ///< num_requests, which are cycled.
  std::int64_t warm_up_iterations = 0;  ///< warmup_iterations
  std::int64_t flush_mebibytes = 0;     ///< flush_gpu_cache_size_mb
  bool export_trace = false;
  std::optional<std::string> trace_url{};
  bool upload_perf_data = false;  ///< Only kept.

  bool operator==(const benchmark_config&) const = default;
};

/// Parses a TBEDataConfig. Fails with `bad_file`, and names the key at fault.
ROWPOOL_API result<data_config> parse_data_config(std::string_view json);

/// Reads a TBEDataConfig from a file or a pipe. Fails with `io_error`, or with `bad_file` and the
/// key at fault.
ROWPOOL_API result<data_config> load_data_config(const std::filesystem::path& path);

/// Parses a TBEBenchmarkingConfig. Fails with `bad_file`, and names the key at fault.
ROWPOOL_API result<benchmark_config> parse_benchmark_config(std::string_view json);

/// Reads a TBEBenchmarkingConfig from a file or a pipe. Fails with `io_error`, or with `bad_file`
/// and the key at fault.
ROWPOOL_API result<benchmark_config> load_benchmark_config(const std::filesystem::path& path);

/// A config as JSON. Refuses one that FBGEMM would not load. An index or offset type that is not
/// given is written as int64.
ROWPOOL_API result<std::string> to_json(const data_config& config);
ROWPOOL_API result<std::string> to_json(const benchmark_config& config);

/// Writes a config as JSON to a file, atomically. Refuses one that FBGEMM would not load.
ROWPOOL_API status save_config(const std::filesystem::path& path, const data_config& config);
ROWPOOL_API status save_config(const std::filesystem::path& path, const benchmark_config& config);

}  // namespace rowpool::workload
