#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include <rowpool/core/scheduler.hpp>
#include <rowpool/io/requests.hpp>
#include <rowpool/workload/config.hpp>

namespace rowpool::workload {

/// Estimates of the sizes of a config's tables and requests.
struct footprint {
  double request_bytes = 0;    ///< The size of each request.
  double generator_bytes = 0;  ///< What a generator keeps besides.
  double table_rows = 0;
  double table_values = 0;
  double pooled_values = 0;  ///< The values in the output of a pooled lookup.
};

/// Estimates a config's sizes, without allocating for them. Fails if the config is not valid.
ROWPOOL_API result<footprint> footprint_of(const data_config& config);

/// What a config does not say of its requests.
struct generator_options {
  std::uint64_t seed = 1;
  /// The share of positions that keep the id that they had in the request before.
  double reuse = 0;
  /// Makes an id its rank, so that hot rows are adjacent, and bunches each id's uses.
  bool fbgemm_order = false;
  /// Threads to draw ids on, which must outlive the generator. Requests do not depend on them.
  cpu::scheduler* threads = nullptr;
  /// The bytes that the generator and one request may take. By default, all that the process has.
  std::optional<std::int64_t> memory_limit{};
};

/// Makes requests of one shape: the batch sizes, and each feature's count of ids and its hot rows,
/// stay the same. A seed gives the same requests on every platform. For one thread at a time.
class ROWPOOL_API generator {
 public:
  /// Makes a generator. Above the memory limit it fails with `out_of_memory` and the size that it
  /// needs, before allocating anything.
  static result<generator> make(const data_config& config, const generator_options& options = {});

  generator(generator&& other) noexcept;
  generator& operator=(generator&& other) noexcept;
  ~generator();

  /// The shapes of the tables that the requests fit.
  [[nodiscard]] std::span<const table_shape> tables() const;

  /// The table that each feature reads.
  [[nodiscard]] std::span<const std::int64_t> feature_table_map() const;

  /// Makes the next request, which owns its arrays.
  result<io::stored_request> next();

 private:
  class state;
  explicit generator(std::unique_ptr<state> made);

  std::unique_ptr<state> state_;
};

}  // namespace rowpool::workload
