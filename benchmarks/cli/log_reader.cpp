#include "benchmarks/cli/log_reader.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <limits>
#include <memory>
#include <numeric>
#include <system_error>
#include <unordered_map>
#include <utility>

#include "benchmarks/cli/errors.hpp"
#include "benchmarks/cli/log_columns.hpp"

namespace rowpool::bench {
namespace {

/// Numbers tokens in order of first appearance.
class vocabulary {
 public:
  std::int64_t number(const std::string& token) {
    return numbers_.try_emplace(token, size()).first->second;
  }
  [[nodiscard]] std::int64_t size() const { return std::ssize(numbers_); }

 private:
  std::unordered_map<std::string, std::int64_t> numbers_;
};

struct occurrence {
  std::int64_t bag;
  std::int64_t index;
  float weight;
};

struct feature_log {
  vocabulary tokens;
  std::vector<occurrence> occurrences;
};

std::int64_t row_number(const record& line, std::size_t column) {
  const std::string& token = line.fields[column];
  std::int64_t row = 0;
  const auto [end, problem] = std::from_chars(token.data(), token.data() + token.size(), row);
  if (problem != std::errc{} || end != token.data() + token.size()) {
    refuse("line {}: column {} holds {}; with --tables, expected a row number", line.line,
           column + 1, excerpt(token));
  }
  return row;
}

/// A line such as "7<tab>1 2 3" mixes separators, and its list must not pass for one id.
void check_is_one_id(const record& line, std::size_t column, const delimited_reader& reader) {
  const std::string& token = line.fields[column];
  if (token.find_first_of(" ,;:|") != std::string::npos &&
      token.find_first_not_of("0123456789 ,;:|") == std::string::npos) {
    refuse(
        "line {}: column {} holds the list {}; expected one id in each field, with {} between all",
        line.line, column + 1, excerpt(token), reader.separator_name());
  }
}

float weight_of(const record& line, std::size_t column) {
  std::string text = line.fields[column];
  // A decimal comma, unless it could be grouping thousands.
  if (const std::size_t comma = text.find(',');
      comma != std::string::npos && text.size() - comma != 4) {
    text[comma] = '.';
  }
  const std::optional<double> weight = parse_number(text);
  if (!weight || std::abs(*weight) > std::numeric_limits<float>::max()) {
    refuse("line {}: the weight in column {} is {}; expected a number such as 1.5", line.line,
           column + 1, excerpt(line.fields[column]));
  }
  return static_cast<float>(*weight);
}

/// Half the memory traffic, where the values allow it.
io::index_vector narrowed(std::vector<std::int64_t> values) {
  if (std::ranges::all_of(values,
                          [](std::int64_t value) { return std::in_range<std::int32_t>(value); })) {
    return std::vector<std::int32_t>(values.begin(), values.end());
  }
  return values;
}

parsed_log gather(std::vector<feature_log>& features, std::int64_t bags, bool weighted) {
  parsed_log log;
  std::vector<std::int64_t> indices;
  std::vector<std::int64_t> offsets(features.size() * static_cast<std::size_t>(bags) + 1);
  std::int64_t* lengths = offsets.data() + 1;
  for (feature_log& feature : features) {
    for (const occurrence& each : feature.occurrences) {
      ++lengths[each.bag];
    }
    // A group's lines need not be adjacent.
    std::vector<std::int64_t> next(static_cast<std::size_t>(bags));
    std::exclusive_scan(lengths, lengths + bags, next.begin(), std::ssize(indices));
    indices.resize(indices.size() + feature.occurrences.size());
    log.request.weights.resize(weighted ? indices.size() : 0);
    for (const occurrence& each : feature.occurrences) {
      const std::int64_t place = next.data()[each.bag]++;
      indices.data()[place] = each.index;
      if (weighted) {
        log.request.weights.data()[place] = each.weight;
      }
    }
    lengths += bags;
    log.rows.push_back(feature.tokens.size());
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  log.request.indices = narrowed(std::move(indices));
  log.request.offsets = narrowed(std::move(offsets));
  return log;
}

std::string read_file(const std::filesystem::path& path) {
  const auto close = [](std::FILE* stream) { static_cast<void>(std::fclose(stream)); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  std::string text;
  std::array<char, 1 << 16> buffer{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) {
    throw error(errc::io_error,
                fmt::format("cannot read it: {}", std::generic_category().message(errno)));
  }
  return text;
}

}  // namespace

parsed_log parse_log(std::string_view text, const log_options& options) {
  delimited_reader reader(text, options.separator);
  const log_columns columns(reader, options);
  const std::optional<std::size_t> group = columns.group();
  const std::optional<std::size_t> weights = columns.weight();
  std::vector<feature_log> features(columns.features());
  vocabulary groups;
  std::int64_t bags = 0;
  std::int64_t samples = 0;
  bool has_columns = false;
  std::int64_t bare_samples = 0;
  for (record line; reader.next(line);) {
    // A line of bare separators is a sample with empty bags, except where it could have no group.
    const bool bare = std::ranges::all_of(line.fields, &std::string::empty);
    if (columns.is_header(line) || (bare && group)) {
      continue;
    }
    columns.check(line);
    ++samples;
    bare_samples += bare ? 1 : 0;
    if (group && line.fields[*group].empty()) {
      refuse("line {}: column {}, which names the group, is empty", line.line, *group + 1);
    }
    const std::int64_t bag = group ? groups.number(line.fields[*group]) : bags;
    bags = std::max(bags, bag + 1);
    std::size_t position = 0;
    for (const std::size_t column : columns.chosen(line.fields.size())) {
      has_columns = true;
      if (options.line_bags) {
        check_is_one_id(line, column, reader);
      }
      feature_log& feature = features[options.line_bags ? 0 : position++];
      if (const std::string& token = line.fields[column]; !token.empty()) {
        feature.occurrences.push_back(
            {bag, options.tokens_are_rows ? row_number(line, column) : feature.tokens.number(token),
             weights ? weight_of(line, *weights) : 1});
      }
    }
  }
  if (bags == 0) {
    refuse("it has a header but no samples");
  }
  if (!has_columns) {
    refuse(
        "line {}: neither it nor any other has the columns {} when split at {} (see --separator)",
        columns.first_line(), excerpt(options.columns), reader.separator_name());
  }
  parsed_log log = gather(features, bags, weights.has_value());
  log.reading = fmt::format("{} lines split at {}, and {} header", fmt::group_digits(samples),
                            reader.separator_name(), columns.has_header() ? "a" : "no");
  if (bare_samples > 0) {
    log.reading += fmt::format("; {} with only separators, read as empty bags", bare_samples);
  }
  return log;
}

parsed_log read_log(const std::filesystem::path& path, const log_options& options) {
  try {
    return parse_log(read_file(path), options);
  } catch (const error& failure) {
    throw error(failure.code(), fmt::format("{}: {}", path.string(), failure.what()));
  }
}

}  // namespace rowpool::bench
