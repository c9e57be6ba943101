#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "src/logs/delimited_text.hpp"
#include "src/logs/log_reader.hpp"

namespace rowpool::bench {

/// What each field of a log's records is for. Positions count from 0.
class log_columns {
 public:
  /// Takes the header off `reader`, if there is one. Throws `error` for a column that is not there.
  /// Columns after the first `filled` are empty on every line, as a spreadsheet pads them.
  log_columns(delimited_reader& reader, const log_options& options, std::size_t filled);

  [[nodiscard]] std::int64_t first_line() const { return first_.line; }
  [[nodiscard]] bool has_header() const { return has_header_; }

  /// Whether a record repeats the header, as where files were joined.
  [[nodiscard]] bool is_header(const record& line) const {
    return has_header_ && line.fields == first_.fields;
  }

  /// Throws `error` if a record does not have the fields that the first has.
  void check(const record& line) const;

  /// The chosen fields that a record of `fields` has, in the order chosen.
  [[nodiscard]] std::vector<std::size_t> chosen(std::size_t fields) const;

  /// Whether --whole names a column.
  [[nodiscard]] bool is_whole(std::size_t column) const;

  [[nodiscard]] std::size_t features() const {
    return line_bags_ ? 1 : chosen(first_.fields.size()).size();
  }
  [[nodiscard]] std::optional<std::size_t> group() const { return group_; }
  [[nodiscard]] std::optional<std::size_t> weight() const { return weight_; }

 private:
  [[nodiscard]] number_range find(std::string_view item) const;
  [[nodiscard]] std::size_t find_name(std::string_view name) const;
  [[nodiscard]] std::optional<std::size_t> find_one(std::string_view item,
                                                    std::string_view flag) const;

  record first_;
  std::multimap<std::string, std::size_t> by_name_;  ///< The header's, in lower case.
  bool has_header_ = false;
  bool line_bags_;
  std::vector<number_range> ranges_;  ///< Empty for all.
  std::vector<number_range> whole_;
  std::size_t last_column_ = 0;  ///< Where "all" and an open range end.
  std::optional<std::size_t> group_;
  std::optional<std::size_t> weight_;
};

}  // namespace rowpool::bench
