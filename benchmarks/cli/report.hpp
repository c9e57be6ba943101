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

  void line(std::string label, std::string text) {
    lines_.emplace_back(std::move(label), std::move(text));
  }

  template <class T>
  void field(std::string key, T held) {
    fields_.emplace_back(std::move(key), std::move(held));
  }

  /// Adds the back end, the time and the check, which is against `judge`.
  void add(const machine& host, const measurement& found, std::string_view judge);

  void print(bool json) const;

 private:
  std::vector<std::pair<std::string, std::string>> lines_;
  std::vector<std::pair<std::string, value>> fields_;
};

/// Such as "230,360".
std::string grouped(std::int64_t count);

/// Such as "1 feature" or "230,360 indices".
std::string counted(std::int64_t count, std::string_view one, std::string_view many);

}  // namespace rowpool::bench
