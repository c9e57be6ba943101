#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <rowpool/io/requests.hpp>
#include <rowpool/lookup/plan.hpp>

#include "benchmarks/bench/flags/options.hpp"
#include "benchmarks/bench/inputs/shape_config.hpp"
#include "benchmarks/bench/inputs/stored_tables.hpp"

namespace rowpool::bench {

/// Tables, features and requests that fit each other.
struct loaded_workload {
  table_set tables;  ///< Only their shapes, if they are stored or only ids are wanted.
  std::optional<stored_tables> store{};
  std::vector<feature> features;
  /// All have one shape. Generated requests differ, so that a timed call does not find its rows in
  /// the cache.
  std::vector<io::stored_request> requests;
  std::optional<workload::generator> more_requests{};  ///< If they are generated.
  std::string log_reading{};                           ///< Empty unless the request is from a log.
  std::optional<table_file> source{};                  ///< Of --tables.
  /// The first request's indices as ids, if it has rows of a virtual table's snapshot in their
  /// place.
  std::optional<io::index_vector> virtual_ids{};

  /// The bags of each feature of a request.
  [[nodiscard]] std::vector<std::int64_t> bags_by_feature() const;

  /// The ids in up to `count` bags of each feature of a request, from its bag `first` on.
  [[nodiscard]] std::vector<index_span> ids_by_feature(
      std::size_t request = 0, std::int64_t first = 0,
      std::int64_t count = detail::int64_max) const;

  /// The ids that the first request reads from each table.
  [[nodiscard]] std::vector<std::vector<std::int64_t>> ids_by_table() const;

  /// The tables in memory: of a store, the rows of the first request as they were at first.
  [[nodiscard]] std::vector<table_view> views() const;

  /// The first request, with the table of each feature.
  [[nodiscard]] io::stored_request mapped_request() const;
};

enum class purpose : std::uint8_t { lookup, training, ids_only };

/// Generates, reads or maps what the flags describe, with up to `calls` requests. Throws `error`.
loaded_workload load_workload(const cpu::executor& exec, const command_options& options,
                              purpose use, int calls,
                              const workload::data_config& otherwise = default_shape());

}  // namespace rowpool::bench
