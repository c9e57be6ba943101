#include "src/logs/field_ids.hpp"

#include <algorithm>
#include <array>

#include "src/logs/delimited_text.hpp"
#include "src/logs/errors.hpp"

namespace rowpool::bench {
namespace {

using pieces = field_ids::pieces;
using texts = std::vector<std::string_view>;

constexpr std::size_t nowhere = std::string_view::npos;
constexpr std::string_view digits = "0123456789";
constexpr std::string_view blanks = " \t\r\n";

/// What may separate ids, with those first that an id is least likely to hold. A space stands for
/// any blank, and Hive writes \x02.
constexpr std::array<std::string_view, 14> usual_marks{
    "|", "\x02", "\x1F", "<SEP>", "@@", ";", ",", "\uFF1B", "\uFF0C", "\u3001", "^", "~", "#", " "};

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_digit);
}

bool starts_with_quote(std::string_view text) {
  return text.starts_with('\'') || text.starts_with('"');
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// What is inside "[1, 2]", "{1,2}" or "(1, 2)", as Python, JSON and SQL write lists.
std::optional<std::string_view> inside_brackets(std::string_view field) {
  const std::size_t kind = field.size() < 2 ? nowhere : std::string_view("[{(").find(field[0]);
  if (kind == nowhere || field.back() != "]})"[kind]) {
    return std::nullopt;
  }
  const std::string_view inside = trimmed(field.substr(1, field.size() - 2));
  const bool starts_item = inside.empty() || inside.find_first_of("'\"[{(") == 0;
  const bool closes_once = inside.find(field.back()) == nowhere;
  const bool is_tuple = inside.find(',') != nowhere && is_digit(inside[0]);
  return starts_item || (closes_once && (field[0] != '(' || is_tuple)) ? std::optional(inside)
                                                                       : std::nullopt;
}

/// The pieces between marks that are not empty, without their blanks and quotes.
texts split_at(std::string_view text, std::string_view mark) {
  texts found;
  while (!(text = trimmed(text)).empty()) {
    const std::size_t close = starts_with_quote(text) ? text.find(text[0], 1) : nowhere;
    const std::size_t from = close == nowhere ? 0 : close;
    const std::size_t end = mark.empty()  ? nowhere
                            : mark == " " ? text.find_first_of(blanks, from)
                                          : text.find(mark, from);
    std::string_view piece = trimmed(text.substr(0, end));
    piece = close != nowhere && close + 1 == piece.size() ? piece.substr(1, close - 1) : piece;
    if (!piece.empty()) {
      found.push_back(piece);
    }
    text = end == nowhere ? "" : text.substr(end + mark.size());
  }
  return found;
}

/// Whether a token looks like "3:0.5", "age=25" or "2:a7", and not like a date or an address.
bool has_parts(std::string_view token) {
  const std::size_t last = is_plain(token) ? nowhere : token.find_last_of(":=");
  if (last == nowhere || token.find('/') != nowhere ||
      (token.size() > 10 && token[4] == '-' && token[7] == '-')) {
    return false;
  }
  const std::size_t first = token.find_first_not_of(digits);
  return (token.find(' ') > last && parse_number(trimmed(token.substr(last + 1)))) ||
         (first > 0 && token[first] == ':' && token.substr(first + 1, 1) != " ");
}

/// Whether a token ends in a click, as "N55-1" does in lists of impressions.
bool has_label(std::string_view token) {
  return (token.ends_with("-0") || token.ends_with("-1")) && token.size() > 2 &&
         is_digit(token[token.size() - 3]);
}

/// Whether all are numbers, all are numbers behind letters, or all are hashes of one length.
bool are_ids(texts items) {
  for (std::string_view& item : items) {
    item = item.substr(0, has_label(item) ? item.size() - 2 : item.find_first_of(":="));
  }
  const auto all = [&](auto holds) { return std::ranges::all_of(items, holds); };
  constexpr std::size_t shortest_hash = 6;
  return all([](std::string_view item) { return is_digits(item) || item == "-1"; }) ||
         all([](std::string_view item) {
           const char* number = std::ranges::find_if_not(item, is_letter);
           return number != item.begin() && is_digits({number, item.end()});
         }) ||
         all([&](std::string_view item) {
           return item.size() == items[0].size() && item.size() >= shortest_hash &&
                  is_plain(item) && item.find('.') == nowhere;
         });
}

/// None if there are fewer than two.
std::optional<pieces> judge_pieces(std::string_view text, std::string_view mark) {
  const texts items = split_at(text, mark);
  if (items.size() < 2) {
    return std::nullopt;
  }
  const auto count = [&](auto holds) {
    return static_cast<std::size_t>(std::ranges::count_if(items, holds));
  };
  if ((mark == "|" && text.find(" |") == nowhere) || mark == "\x02") {
    return pieces::list;
  }
  const std::size_t codes = count(is_code);
  const std::size_t with_parts = count(has_parts);
  if (codes < items.size() || (with_parts > 0 && with_parts < items.size())) {
    return codes == 0 || with_parts > 1 ? pieces::words : pieces::text;
  }
  // A decimal comma, or commas between thousands.
  const bool is_one_number =
      text.find_first_not_of("0123456789,") == nowhere &&
      (items.size() == 2 || std::all_of(items.begin() + 1, items.end(),
                                        [](std::string_view item) { return item.size() == 3; }));
  return !is_one_number && are_ids(items) ? pieces::list : pieces::codes;
}

bool is_list(std::string_view text) {
  return !is_plain(text) && std::ranges::any_of(usual_marks, [&](std::string_view mark) {
    return judge_pieces(text, mark) == pieces::list;
  });
}

[[noreturn]] void refuse_field(const field_place& place, std::string_view field,
                               std::string_view cause) {
  refuse("{} holds {}, {}; for one id in each field, pass --whole {}", place.name(), excerpt(field),
         cause, place.column + 1);
}

}  // namespace

std::string field_place::name() const {
  return fmt::format("line {}: column {}", line, column + 1);
}

std::string_view field_ids::mark_at(std::size_t rank) const {
  const std::vector<std::string>& given = options_->list_marks;
  return rank < given.size() ? given[rank] : usual_marks.at(rank - given.size());
}

void field_ids::observe(const field_place& place, std::string_view field, bool doubtful) {
  const std::size_t given = options_->list_marks.size();
  if (place.is_whole || (given == 0 && is_plain(field))) {
    return;
  }
  const std::optional<std::string_view> inside = inside_brackets(field);
  if (field.find_first_of("[{") == 0 && field.find_first_of("]}") == nowhere) {
    refuse_field(place, field,
                 "which is a part of a list: put lists in quotes, or see --separator");
  }
  for (std::size_t rank = 0; rank < given + usual_marks.size(); ++rank) {
    const std::string_view mark = mark_at(rank);
    if (std::optional<pieces> found = judge_pieces(inside.value_or(field), mark)) {
      if (rank < given || (inside && (mark == "," || starts_with_quote(*inside)))) {
        found = pieces::list;
      } else if (inside && found == pieces::text) {
        found = pieces::words;
      } else if (doubtful && !inside && found == pieces::list) {
        found = pieces::codes;
      }
      if (!seen_.contains({rank, *found})) {
        seen_.emplace(std::pair(rank, *found), example{place, std::string(field)});
      }
      return;
    }
  }
}

void field_ids::settle(std::string_view separator_name) {
  bool has_text = false;
  for (const auto& [key, first] : seen_) {
    const auto [rank, found] = key;
    if (found == pieces::text) {
      has_text = true;
      continue;
    }
    mark_ = mark_at(rank);
    if (found != pieces::list || has_text || seen_.contains({rank, pieces::words}) ||
        seen_.contains({rank, pieces::text})) {
      refuse(
          "{} could hold the list {} or one id; pass --lists {} or --whole {}, or --separator "
          "if fields are not split at {}",
          first.place.name(), excerpt(first.field), mark_ == " " ? "space" : excerpt(mark_),
          first.place.column + 1, separator_name);
    }
    return;
  }
}

logged_id field_ids::take_apart(const field_place& place, std::string_view token,
                                bool in_list) const {
  const id_form form = options_->id_form;
  if (form == id_form::automatic && (has_parts(token) || (in_list && has_label(token)))) {
    refuse_field(place, token,
                 "which may carry a field, a value or a label: pass --id-form id:value, id-label, "
                 "field:id, field:id:value or id");
  }
  logged_id parts{token};
  if (form == id_form::automatic || form == id_form::id) {
    return parts;
  }
  if (const std::size_t colon = token.find(':'); has_field(form) && colon != nowhere) {
    parts = {token.substr(colon + 1), token.substr(0, colon)};
  }
  if (const std::size_t last = parts.id.find_last_of(":="); has_value(form) && last != nowhere) {
    parts.value = trimmed(parts.id.substr(last + 1));
    parts.id = trimmed(parts.id.substr(0, last));
  }
  if (const std::size_t dash = token.rfind('-'); form == id_form::id_label && dash != nowhere &&
                                                 dash > 0 && is_digits(token.substr(dash + 1))) {
    parts.id = token.substr(0, dash);
  }
  const bool is_taken_apart = has_field(form) || has_value(form);
  if (parts.id.empty() || (has_field(form) && !parts.field) ||
      (is_taken_apart && parts.id.find(':') != nowhere)) {
    refuse("{} holds {}; with this --id-form, expected {}", place.name(), excerpt(token),
           id_form_names.at(static_cast<std::size_t>(form)));
  }
  return parts;
}

void field_ids::split(const field_place& place, std::string_view field,
                      std::vector<logged_id>& ids) const {
  ids.clear();
  const std::optional<std::string_view> inside = inside_brackets(field);
  if (field.empty()) {
    return;
  }
  if (place.is_whole || (!inside && !has_lists())) {
    ids.push_back(place.is_whole ? logged_id{field}
                                 : take_apart(place, field, options_->line_bags));
    return;
  }
  // A tuple of one has a comma, which shows no list.
  for (const std::string_view item : split_at(inside.value_or(field), has_lists() ? mark_ : ",")) {
    const bool is_nested = inside && (item.find_first_of("[{(\"") == 0 || item == "...");
    if (is_nested || is_list(item)) {
      refuse_field(place, field, "which is more than a list of ids");
    }
    ids.push_back(take_apart(place, item, true));
  }
}

}  // namespace rowpool::bench
