#include "src/logs/log_reader.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "src/logs/errors.hpp"
#include "src/logs/field_ids.hpp"
#include "src/logs/log_columns.hpp"
#include "src/logs/log_file.hpp"
#include "src/logs/stray_lines.hpp"

namespace rowpool::bench {
namespace {

/// Numbers tokens in order of first appearance.
class vocabulary {
 public:
  std::int64_t number(std::string_view token) {
    return numbers_.try_emplace(std::string(token), size()).first->second;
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

/// `expected` says what the number is for.
std::int64_t whole_number(const field_place& place, std::string_view token,
                          std::string_view expected) {
  std::int64_t number = 0;
  const auto [end, problem] = std::from_chars(token.data(), token.data() + token.size(), number);
  if (problem != std::errc{} || end != token.data() + token.size()) {
    refuse("{} holds {}; {}", place.name(), excerpt(token), expected);
  }
  return number;
}

float weight_of(const field_place& place, std::string_view token) {
  std::string text(token);
  // A decimal comma, unless it could be grouping thousands.
  if (const std::size_t comma = text.find(',');
      comma != std::string::npos && text.size() - comma != 4) {
    text[comma] = '.';
  }
  const std::optional<double> weight = parse_number(text);
  if (!weight || std::abs(*weight) > std::numeric_limits<float>::max()) {
    refuse("{} has the weight {}; expected a number such as 1.5", place.name(), excerpt(token));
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

parsed_log gather(const std::vector<feature_log>& features, std::int64_t bags, bool weighted) {
  parsed_log log;
  std::vector<std::int64_t> indices;
  std::vector<std::int64_t> offsets(features.size() * static_cast<std::size_t>(bags) + 1);
  std::int64_t* lengths = offsets.data() + 1;
  for (const feature_log& feature : features) {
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

class log_parser {
 public:
  log_parser(std::string_view text, const log_options& options)
      : options_(options),
        reader_(text, {options.separator, options.quotes, line_set(options.skipped_lines),
                       options.line_bags}),
        extent_(check_for_stray_lines(reader_, options)),
        columns_(reader_, options, extent_.columns),
        forms_(columns_.features(), field_ids(options)) {}

  parsed_log parse() && {
    if (!extent_.is_plain || !options_.list_marks.empty()) {
      find_lists();
    }
    features_.resize(has_field(options_.id_form) ? 0 : forms_.size());
    for_each_sample([&](const record& line) { add_sample(line); });
    if (bags_ == 0) {
      refuse("it has a header but no samples");
    }
    if (!has_columns_ || features_.empty()) {
      refuse(
          "line {}: neither it nor any other has the columns {} when split at {} (see --separator)",
          columns_.first_line(), excerpt(options_.columns), reader_.separator_name());
    }
    // Features are in the order of their fields' numbers.
    std::vector<feature_log> ordered;
    ordered.reserve(fields_.size());
    for (const auto& [number, position] : fields_) {
      ordered.push_back(std::move(features_[position]));
    }
    parsed_log log = gather(fields_.empty() ? features_ : ordered, bags_,
                            columns_.weight() || has_value(options_.id_form));
    log.reading = describe();
    return log;
  }

 private:
  void for_each_sample(const auto& visit) const {
    delimited_reader reader = reader_;
    for (record line; reader.next(line) && line.line <= extent_.last_line;) {
      // A line of bare separators is a sample with empty bags, except where it could have no group.
      if (!columns_.is_header(line) && !(columns_.group() && line.is_bare())) {
        columns_.check(line);
        visit(line);
      }
    }
  }

  /// Visits each chosen field with the number of its feature.
  void for_each_field(const record& line, const auto& visit) const {
    std::size_t position = 0;
    for (const std::size_t column : columns_.chosen(line.fields.size())) {
      visit(field_place{line.line, column, columns_.is_whole(column)}, line.fields[column],
            options_.line_bags ? 0 : position++);
    }
  }

  void find_lists() {
    // Lists there may be fields that were split at the wrong separator.
    const bool doubts_first_column = options_.separator.empty() && reader_.separator() != "\t";
    for_each_sample([&](const record& line) {
      for_each_field(line, [&](const field_place& place, std::string_view field, std::size_t f) {
        const bool is_unnamed_first =
            place.column == 0 && (!columns_.has_header() || line.fields.size() == 1);
        forms_[f].observe(place, field,
                          options_.line_bags || (doubts_first_column && is_unnamed_first));
      });
    });
    for (field_ids& each : forms_) {
      each.settle(reader_.separator_name());
    }
  }

  feature_log& feature_of(const field_place& place, std::string_view field) {
    const std::int64_t number = whole_number(place, field, "expected a field's number");
    const std::size_t position = fields_.try_emplace(number, fields_.size()).first->second;
    features_.resize(fields_.size());
    return features_[position];
  }

  void add_sample(const record& line) {
    ++samples_;
    bare_samples_ += line.is_bare() ? 1 : 0;
    const std::optional<std::size_t> group = columns_.group();
    if (group && line.fields[*group].empty()) {
      refuse("line {}: column {}, which names the group, is empty", line.line, *group + 1);
    }
    const std::int64_t bag = group ? groups_.number(line.fields[*group]) : bags_;
    bags_ = std::max(bags_, bag + 1);
    for_each_field(line, [&](const field_place& place, std::string_view field, std::size_t f) {
      has_columns_ = true;
      forms_[f].split(place, field, ids_);
      for (const logged_id& each : ids_) {
        feature_log& feature = each.field ? feature_of(place, *each.field) : features_[f];
        const std::optional<std::size_t> weight = columns_.weight();
        feature.occurrences.push_back(
            {bag,
             options_.tokens_are_rows
                 ? whole_number(place, each.id, "with tables of your own, expected a row number")
                 : feature.tokens.number(each.id),
             each.value ? weight_of(place, *each.value)
             : weight   ? weight_of({line.line, *weight}, line.fields[*weight])
                        : 1});
      }
    });
  }

  [[nodiscard]] std::string describe() const {
    std::string text =
        fmt::format("{} lines split at {}, and {} header", fmt::group_digits(samples_),
                    reader_.separator_name(), columns_.has_header() ? "a" : "no");
    if (bare_samples_ > 0) {
      text += fmt::format("; {} with only separators, read as empty bags", bare_samples_);
    }
    if (const auto lists = std::ranges::count_if(forms_, &field_ids::has_lists); lists > 0) {
      text += fmt::format("; lists in {} of the features", lists);
    }
    return text;
  }

  const log_options& options_;
  delimited_reader reader_;
  log_extent extent_;
  log_columns columns_;
  std::vector<field_ids> forms_;
  std::vector<feature_log> features_;
  std::map<std::int64_t, std::size_t> fields_;  ///< The feature of each field that ids name.
  vocabulary groups_;
  std::vector<logged_id> ids_;  ///< Of one field.
  std::int64_t bags_ = 0;
  std::int64_t samples_ = 0;
  std::int64_t bare_samples_ = 0;
  bool has_columns_ = false;
};

}  // namespace

parsed_log parse_log(std::string_view text, const log_options& options) {
  if (has_value(options.id_form) && !options.weights.empty()) {
    refuse("--weights and the values of --id-form are both weights; expected one of them");
  }
  if (has_field(options.id_form) && !options.whole.empty()) {
    refuse("with this --id-form each id names its field, which those of --whole cannot");
  }
  return log_parser(text, options).parse();
}

parsed_log read_log(const std::filesystem::path& path, const log_options& options) {
  try {
    return parse_log(read_log_file(path), options);
  } catch (const error& failure) {
    throw error(failure.code(), fmt::format("{}: {}", path.string(), failure.what()));
  }
}

}  // namespace rowpool::bench
