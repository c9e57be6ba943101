#pragma once

// The ids in a field of a log: one or a list, each perhaps with a field number or a value.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "src/logs/log_reader.hpp"

namespace rowpool::bench {

struct field_place {
  std::int64_t line;
  std::size_t column;     ///< From 0.
  bool is_whole = false;  ///< Whether --whole names the column.

  /// Such as "line 3: column 2".
  [[nodiscard]] std::string name() const;
};

struct logged_id {
  std::string_view id;
  std::optional<std::string_view> field{};
  std::optional<std::string_view> value{};
};

constexpr bool has_field(id_form form) {
  return form == id_form::field_id || form == id_form::field_id_value;
}
constexpr bool has_value(id_form form) {
  return form == id_form::id_value || form == id_form::field_id_value;
}

/// How one feature's fields are read. All of them decide that, so that "Film Noir" is one id among
/// lists such as "Drama|War". Where they leave a doubt, it throws `error` with the flags to pass.
class field_ids {
 public:
  explicit field_ids(const log_options& options) : options_(&options) {}

  /// Takes note of each field. In a `doubtful` place, only brackets make a list certain.
  void observe(const field_place& place, std::string_view field, bool doubtful);

  /// Decides, after the last `observe`. The name of the fields' separator is for the error.
  void settle(std::string_view separator_name);

  /// Replaces `ids` with those of a field, whose text they borrow.
  void split(const field_place& place, std::string_view field, std::vector<logged_id>& ids) const;

  [[nodiscard]] bool has_lists() const { return !mark_.empty(); }

  /// What the pieces of a field are, when it is split at a mark.
  enum class pieces { list, codes, words, text };

 private:
  struct example {
    field_place place;
    std::string field;
  };

  /// The marks that flags give, and then the usual ones.
  [[nodiscard]] std::string_view mark_at(std::size_t rank) const;
  [[nodiscard]] logged_id take_apart(const field_place& place, std::string_view token,
                                     bool in_list) const;

  const log_options* options_;
  std::map<std::pair<std::size_t, pieces>, example> seen_;  ///< The first, by the rank of its mark.
  std::string_view mark_;
};

}  // namespace rowpool::bench
