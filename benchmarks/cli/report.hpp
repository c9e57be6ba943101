#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "benchmarks/cli/errors.hpp"
#include "benchmarks/cli/machine.hpp"
#include "benchmarks/reference/reference.hpp"

namespace rowpool::bench {

/// What every timing command finds.
struct measurement {
  std::int64_t features;
  std::int64_t bags;
  std::int64_t indices;  ///< The rows that one call reads.
  double bytes;          ///< That one call moves.
  double seconds;        ///< The median of one call.
  int iterations;
  reference::verdict check;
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

  /// Adds the back end, the time and the check, which is against `judge`.
  void add(const machine& host, const measurement& found, std::string_view judge);

  void print(bool json) const;

 private:
  std::vector<std::pair<std::string, std::string>> lines_;
  fields fields_;
  std::vector<std::pair<std::string, fields>> items_;
};

/// Such as "1.25 ms".
std::string duration(double seconds);

/// Of the distinct rows of each batch.
double hit_rate(const cache::statistics& counts);

/// Such as "230,360".
std::string grouped(std::int64_t count);

/// Such as "1 feature" or "230,360 indices".
std::string counted(std::int64_t count, std::string_view one, std::string_view many);

}  // namespace rowpool::bench
