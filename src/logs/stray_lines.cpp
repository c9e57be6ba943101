#include "src/logs/stray_lines.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "src/logs/errors.hpp"

namespace rowpool::bench {
namespace {

/// Whether a field has a word, where an id, a number or a list of them has only codes.
bool has_word(std::string_view field) {
  for (field = field == "[]" || field == "{}" ? "" : field; !field.empty();) {
    const std::string_view piece = field.substr(0, field.find(' '));
    if (!piece.empty() && !is_code(piece)) {
      return true;
    }
    field.remove_prefix(std::min(piece.size() + 1, field.size()));
  }
  return false;
}

std::size_t filled_fields(const record& line) {
  return line.fields.size() -
         static_cast<std::size_t>(std::ranges::count_if(line.fields, &std::string::empty));
}

/// The first field that is not empty, of a line that is not bare.
const std::string& label_of(const record& line) {
  return *std::ranges::find_if_not(line.fields, &std::string::empty);
}

bool has_number(const record& line) {
  return std::ranges::any_of(
      line.fields, [](std::string_view field) { return parse_number(field).has_value(); });
}

bool is_labelled_total(const record& line) {
  std::string label = lower_case(label_of(line));
  label.erase(label.find_last_not_of("s:") + 1);
  return (label.ends_with("total") || label.starts_with("total ") || label == "sum") &&
         has_number(line);
}

/// What each column holds.
class column_survey {
 public:
  void add(const record& line) {
    columns_.resize(std::max(columns_.size(), line.fields.size()));
    for (std::size_t c = 0; c < line.fields.size(); ++c) {
      if (tally& own = columns_[c]; has_word(line.fields[c])) {
        ++own.words;
        own.has_later_word = own.codes >= 2;
      } else if (!line.fields[c].empty()) {
        ++own.codes;
        own.is_mixed = own.is_mixed || own.has_later_word;
      }
    }
  }

  /// Whether a line has a word in a column of codes, as a label or with no number beside it.
  [[nodiscard]] bool is_odd(const record& line) const {
    const bool could_be_sample =
        has_number(line) || (!line.fields[0].empty() && !has_word(line.fields[0]));
    const std::string* label = line.is_bare() ? nullptr : &label_of(line);
    for (std::size_t c = 0; c < std::min(line.fields.size(), columns_.size()); ++c) {
      if (columns_[c].holds_codes() && has_word(line.fields[c]) &&
          (&line.fields[c] == label || !could_be_sample)) {
        return true;
      }
    }
    return false;
  }

 private:
  struct tally {
    std::int64_t codes = 0;
    std::int64_t words = 0;
    bool has_later_word = false;
    bool is_mixed = false;  ///< A word lies among the codes, and not only above or below them.

    [[nodiscard]] bool holds_codes() const {
      return codes >= 2 && !is_mixed && words <= std::min<std::int64_t>(20, 2 * codes);
    }
  };

  std::vector<tally> columns_;
};

/// Whether the last line has no id in front, and a number that is the sum of several above it.
bool has_sum(delimited_reader reader, const record& last) {
  if (!last.fields[0].empty() && !has_word(last.fields[0])) {
    return false;
  }
  std::vector<double> sums(last.fields.size());
  std::vector<std::int64_t> terms(sums.size());
  for (record line; reader.next(line) && line.line < last.line;) {
    for (std::size_t c = 0; c < std::min(line.fields.size(), sums.size()); ++c) {
      const double term = parse_number(line.fields[c]).value_or(0);
      sums[c] += term;
      terms[c] += term != 0 ? 1 : 0;
    }
  }
  for (std::size_t c = 0; c < sums.size(); ++c) {
    const double total = parse_number(last.fields[c]).value_or(0);
    if (terms[c] >= 3 && std::abs(total - sums[c]) < 1e-9 * std::abs(total)) {
      return true;
    }
  }
  return false;
}

class line_judge {
 public:
  line_judge(const log_options& options, const column_survey& survey)
      : kept_(options.kept_lines), line_bags_(options.line_bags), survey_(survey) {}

  /// Refuses the lines from `first` to `last`, unless they are to be kept.
  void object_to(const record& first, std::int64_t last, std::string_view likeness) const {
    if (!kept_.has(first.line)) {
      const std::string lines =
          last > first.line ? fmt::format("{}-{}", first.line, last) : std::to_string(first.line);
      refuse("line {}: {} looks like {}; pass --skip-lines {}, or --keep-lines {} if it is not",
             first.line, excerpt(first.is_bare() ? "" : label_of(first)), likeness, lines, lines);
    }
  }

  /// Above the first sample there may be one header, which is the fullest line there.
  void check_top(const std::vector<record>& top) const {
    const auto sample = std::ranges::find_if(top, [&](const record& line) {
      return !survey_.is_odd(line) &&
             filled_fields(line) >= std::min<std::size_t>(2, top.back().fields.size());
    });
    const auto fullness = [&](const record& line) {
      const bool fits = sample == top.end() || line.fields.size() == sample->fields.size();
      return std::pair(fits, filled_fields(line));
    };
    const record* header = top.data();
    const record* other = nullptr;
    for (auto line = top.begin() + 1; line < sample; ++line) {
      if (survey_.is_odd(*line) && !has_number(*line) && line->fields != top[0].fields) {
        header = fullness(*line) > fullness(*header) ? &*line : header;
        other = other != nullptr ? other : &*line;
      }
    }
    if (header != top.data()) {
      object_to(top[0], header->line - 1, "a title above the header");
    } else if (top.size() > 1 && is_title(top[0], top[1], top.back())) {
      object_to(top[0], top[1].is_bare() ? top[1].line : 0, "a title");
    } else if (other != nullptr) {
      object_to(*other, 0, "units or a second header");
    }
  }

 private:
  [[nodiscard]] bool is_title(const record& first, const record& second,
                              const record& later) const {
    const std::string& text = first.fields[0];
    // Where lines have any length, a header may name only the first field.
    const std::size_t width = (line_bags_ ? first : later).fields.size();
    return width > 1 && filled_fields(first) == 1 && has_word(text) &&
           (text.find_first_of(" #") != std::string::npos || second.is_bare() ||
            (!line_bags_ && survey_.is_odd(first)));
  }

  line_set kept_;
  bool line_bags_;
  const column_survey& survey_;
};

}  // namespace

log_extent check_for_stray_lines(const delimited_reader& reader, const log_options& options) {
  const std::vector<record> top = reader.peek(30);
  const line_set kept(options.kept_lines);
  column_survey survey;
  log_extent extent;
  record last;
  // Subtotals and comments may be anywhere, so they do not count as words among codes.
  std::optional<record> marked;
  delimited_reader ahead = reader;
  for (record line; ahead.next(line);) {
    const auto unfilled = std::find_if_not(line.fields.rbegin(), line.fields.rend(),
                                           std::mem_fn(&std::string::empty));
    const auto columns = static_cast<std::size_t>(line.fields.rend() - unfilled);
    extent.columns = std::max(extent.columns, columns);
    extent.last_line = columns > 0 || kept.has(line.line) ? line.line : extent.last_line;
    extent.is_plain = extent.is_plain && std::ranges::all_of(line.fields, is_plain);
    const bool is_first = line.line == top[0].line;
    // Joined files repeat their header.
    if (columns == 0 || (!is_first && line.fields == top[0].fields && !has_number(line))) {
      continue;
    }
    if (is_first || (!line.fields[0].starts_with('#') && !is_labelled_total(line))) {
      survey.add(line);
    } else if (!marked && !kept.has(line.line)) {
      marked = line;
    }
    std::swap(last, line);
  }
  if (extent.columns == 0) {
    return {std::numeric_limits<std::int64_t>::max(), 0};
  }
  const line_judge judge(options, survey);
  judge.check_top(top);
  if (marked && survey.is_odd(*marked)) {
    judge.object_to(*marked, 0, "totals or a note");
  }
  if (last.line != top[0].line &&
      (survey.is_odd(last) || is_labelled_total(last) || has_sum(reader, last))) {
    judge.object_to(last, 0, "totals or a note");
  }
  return extent;
}

}  // namespace rowpool::bench
