#pragma once

// Which ids have changed, in the order of the changes, as a list of 64-bit words. A group is some
// ids of one table followed by a trailer, so the list is read from its end and only as far as
// needed. docs/files.md gives the words, which stores and checkpoints keep.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <rowpool/tables/detail/key_map.hpp>

namespace rowpool::detail {

/// Names the rows as they were at one moment. Each run of a writer has a random epoch, so two
/// copies that go their own ways share no later mark.
struct change_mark {
  std::int64_t epoch = 0;
  std::int64_t version = 0;

  bool operator==(const change_mark&) const = default;
};

struct change_group {
  static constexpr std::size_t trailer_words = 4;

  /// The last group of some words, if they have its trailer. `ids` may lack their start.
  static std::optional<change_group> last_of(std::span<const std::int64_t> words) {
    if (words.size() < trailer_words) {
      return std::nullopt;
    }
    const std::span trailer = words.last(trailer_words);
    const std::size_t before = words.size() - trailer_words;
    return change_group{words.first(before).last(std::min(before, to_size(trailer[0]))),
                        trailer[1],
                        {trailer[2], trailer[3]}};
  }

  void append_to(std::vector<std::int64_t>& words) const {
    words.insert(words.end(), ids.begin(), ids.end());
    words.insert(words.end(), {std::ssize(ids), table, mark.epoch, mark.version});
  }

  std::span<const std::int64_t> ids;
  std::int64_t table;
  change_mark mark;  ///< Of the rows with this change.
};

/// Takes the last group off some words.
inline std::optional<change_group> pop_group(std::span<const std::int64_t>& words) {
  const std::optional<change_group> last = change_group::last_of(words);
  words = words.first(last ? words.size() - change_group::trailer_words - last->ids.size() : 0);
  return last;
}

inline void sort_distinct(std::vector<std::int64_t>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

/// For each table, the distinct ids that have changed since a mark, ascending. It is null if
/// `words`, which end a log, do not go back so far.
inline result<std::optional<std::vector<std::vector<std::int64_t>>>> changes_since(
    std::span<const std::int64_t> words, const change_mark& since, std::size_t tables) {
  std::vector<std::vector<std::int64_t>> found(tables);
  std::optional<std::int64_t> epoch;
  while (const std::optional<change_group> group = pop_group(words)) {
    // The last version of each epoch is always kept, so the first group from `since` on has its
    // epoch.
    epoch = group->mark.version >= since.version ? group->mark.epoch : epoch;
    if (group->mark.version <= since.version) {
      if (epoch != since.epoch) {
        return invalid(
            "it was published from other tables, or from changes that these have not had");
      }
      std::ranges::for_each(found, sort_distinct);
      return std::optional(std::move(found));
    }
    if (to_size(group->table) < tables) {
      found.data()[group->table].insert(found.data()[group->table].end(), group->ids.begin(),
                                        group->ids.end());
    }
  }
  return std::optional<std::vector<std::vector<std::int64_t>>>();
}

inline status history_is_gone() {
  return invalid("the record of changes does not go back to it; publish a whole model");
}

/// Whether a list of ids has grown enough to pay for taking out its repeats. `tidy` is its size
/// when that was last done.
inline bool is_worth_tidying(std::int64_t size, std::int64_t tidy, std::int64_t rows) {
  return size > 2 * std::max(tidy, rows) + 4096;
}

/// The words that a log keeps. Only erased ids can make it longer, and then a whole model is
/// smaller than a delta.
inline std::int64_t longest_log(std::int64_t most_rows) { return 2 * most_rows + (1 << 16); }

/// A log that has only the last change of each id, and only as many of the latest versions as have
/// begun within `most` words.
inline result<std::vector<std::int64_t>> tidied(std::span<const std::int64_t> words,
                                                std::size_t tables, std::int64_t most) {
  std::vector<key_map> seen(tables);
  std::vector<std::int64_t> kept;  // Backwards.
  std::optional<change_mark> later;
  while (const std::optional<change_group> group = pop_group(words)) {
    const bool is_first = words.empty() || (std::ssize(kept) >= most && later != group->mark);
    const std::size_t start = kept.size();
    kept.insert(kept.end(), {group->mark.version, group->mark.epoch, group->table, 0});
    for (const std::int64_t id :
         is_first || to_size(group->table) >= tables ? group->ids.first(0) : group->ids) {
      if (key_map& own = seen.data()[group->table]; own.find(id) < 0) {
        ROWPOOL_TRY(own.assign(id, 0));
        kept.push_back(id);
        ++kept[start + 3];
      }
    }
    if (is_first) {
      break;
    }
    if (kept[start + 3] == 0 && later && later->epoch == group->mark.epoch) {
      kept.resize(start);
    }
    later = group->mark;
  }
  std::ranges::reverse(kept);
  return kept;
}

}  // namespace rowpool::detail
