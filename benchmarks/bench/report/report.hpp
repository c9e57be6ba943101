#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "benchmarks/bench/runners/floors.hpp"
#include "src/logs/errors.hpp"
#include "src/reference/reference.hpp"

namespace rowpool::bench {

/// What every timing command finds about one kind of call.
struct measurement {
  std::int64_t rows;  ///< That one call reads.
  double bytes;       ///< That one call moves.
  timings time;
  floor_time floor{};

  [[nodiscard]] double rows_per_second() const {
    return static_cast<double>(rows) * time.calls_per_second;
  }
  [[nodiscard]] double gigabytes_per_second() const { return bytes * time.calls_per_second / 1e9; }
  [[nodiscard]] double share_of_floor() const {
    return time.p50 > 0 ? floor.seconds / time.p50 : 0;
  }
};

/// A result, as labelled lines for people and as one JSON object for programs.
class report {
 public:
  using value = std::variant<bool, std::int64_t, double, std::string, std::vector<std::string>,
                             std::vector<std::int64_t>>;
  using fields = std::vector<std::pair<std::string, value>>;

  void line(std::string label, std::string text) {
    lines_.emplace_back(std::move(label), std::move(text));
  }

  template <class T>
  void field(std::string key, T held) {
    fields_.emplace_back(std::move(key), std::move(held));
  }

  /// Adds one object to the list `key`.
  void item(std::string key, fields object) {
    items_.emplace_back(std::move(key), std::move(object));
  }

  /// Puts the keys of a JSON object before all others.
  void start_with(std::string json) { start_ = std::move(json); }

  /// For a command that reads no rows: how many the tables have, and the bytes in the flags'
  /// layout.
  void add_table_sizes(const table_set& tables, const table_flags& flags);
  void add_request(std::int64_t features, std::int64_t bags, std::int64_t indices);
  void add_backend(const backend& device, const std::vector<std::string>& kernels);
  void add_speed(const measurement& found);
  void add_check(const reference::verdict& check, std::string_view judge);

  void print(bool json) const;

 private:
  std::vector<std::pair<std::string, std::string>> lines_;
  std::string start_ = "{}";
  fields fields_;
  std::vector<std::pair<std::string, fields>> items_;
};

report::fields speed_fields(const measurement& found);

/// The names of the kernels that a plan chose, each once.
std::vector<std::string> kernels_of(const plan& plan);

/// Such as "1.25 ms".
std::string duration(double seconds);

/// The share of each batch's distinct rows that were in the cache.
double hit_rate(const cache::statistics& counts);

/// Such as "230,360".
std::string grouped(std::int64_t count);

/// Such as "1 feature" or "230,360 indices".
std::string counted(std::int64_t count, std::string_view one, std::string_view many);

}  // namespace rowpool::bench
