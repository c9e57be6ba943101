#include <algorithm>
#include <array>
#include <numeric>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/storage/detail/journal.hpp>
#include <rowpool/storage/detail/store_access.hpp>

namespace rowpool::storage::detail {
namespace {

using page_reader = std::function<status(const rows_to_read&)>;
using words = std::vector<std::int64_t>;

/// The first words of page 0. The log's follow from page 1 on.
struct journal_root {
  std::int64_t size = 0;       ///< Of the log, in words. It is 0 if there is none.
  std::int64_t tidy_size = 0;  ///< When it was last tidied.
  std::int64_t most_rows = 0;  ///< That the store has had at a commit.
};

words page_numbers(std::int64_t first, std::int64_t end) {
  words numbers(to_size(std::max<std::int64_t>(end - first, 0)));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// The page after the one that has the last of so many words.
std::int64_t end_page(std::int64_t size) { return 1 + ceil_div(size, page_words); }

class page_view {
 public:
  page_view(page_reader read, int table) : read_(std::move(read)), table_(table) {}

  [[nodiscard]] result<journal_root> root() const {
    std::array<std::int64_t, page_words> page{};
    const std::int64_t number = 0;
    std::uint8_t found = 0;
    ROWPOOL_TRY(
        read_({table_, {&number, 1}, std::as_writable_bytes(std::span(page)), {&found, 1}}));
    const journal_root made{page[0], page[1], page[2]};
    const auto is_count = [](std::int64_t value) {
      return value >= 0 && value < std::int64_t{1} << 48;
    };
    return found == 0 ||
                   (made.size >= std::int64_t{change_group::trailer_words} && is_count(made.size) &&
                    is_count(made.tidy_size) && is_count(made.most_rows))
               ? result(made)
               : damaged();
  }

  /// The log from the start of the page that has word `first`, or word 0.
  [[nodiscard]] result<words> from(std::int64_t first, std::int64_t size) const {
    constexpr std::int64_t pages_at_once = 8192;
    const std::int64_t first_page = 1 + std::max<std::int64_t>(first, 0) / page_words;
    words all;
    for (std::int64_t page = first_page; page < end_page(size); page += pages_at_once) {
      const words numbers = page_numbers(page, std::min(page + pages_at_once, end_page(size)));
      std::vector<std::uint8_t> found(numbers.size());
      all.resize(all.size() + numbers.size() * page_words);
      ROWPOOL_TRY(
          read_({table_, numbers,
                 std::as_writable_bytes(std::span(all).last(numbers.size() * page_words)), found}));
      ROWPOOL_TRY(std::ranges::count(found, 0) == 0 ? status{} : damaged());
    }
    all.resize(to_size(size - (first_page - 1) * page_words));
    return all;
  }

  [[nodiscard]] result<words> tail(std::int64_t size) const {
    return from(size - std::int64_t{change_group::trailer_words}, size);
  }

 private:
  static status damaged() {
    return fail(errc::bad_file, "the store's journal of changes is damaged");
  }

  page_reader read_;
  int table_;
};

/// The first group of a log, which has no ids.
words start_of_log(const change_mark& mark) {
  words made;
  change_group{{}, 0, mark}.append_to(made);
  return made;
}

change_mark last_mark(const words& tail) { return {tail[tail.size() - 2], tail.back()}; }

page_view pages_of(const row_reader& commit) {
  return {[&commit](const rows_to_read& batch) { return store_access::read(commit, batch); },
          static_cast<int>(commit.schema().tables.size())};
}

change_mark first_mark_of(const row_reader& commit) {
  return first_mark(store_access::identity_of(commit).value_or(0), commit.last_commit());
}

}  // namespace

change_mark first_mark(std::uint64_t identity, const commit_info& commit) {
  const std::uint64_t hash = mix(mix(mix(identity) + static_cast<std::uint64_t>(commit.number)) +
                                 static_cast<std::uint64_t>(commit.step.count));
  return {static_cast<std::int64_t>(hash), 0};
}

void journal::note(int table, std::span<const std::int64_t> ids) {
  words& own = changed_.data()[table];
  own.insert(own.end(), ids.begin(), ids.end());
  noted_ += std::ssize(ids);
}

status journal::write(const journal_access& store, const change_mark& first) {
  if (is_known_to_exist_ && is_empty()) {
    return {};
  }
  const auto table = static_cast<int>(changed_.size());
  const page_view pages(store.read, table);
  result<journal_root> root = pages.root();
  if (!root || (root->size > 0 && is_empty())) {
    return root.status();
  }
  const std::int64_t old_size = root->size;
  root->most_rows = std::max(root->most_rows, store.rows);
  const bool tidies = is_worth_tidying(old_size, root->tidy_size, store.rows);
  result<words> log = old_size == 0 ? start_of_log(first)
                      : tidies      ? pages.from(0, old_size)
                                    : pages.tail(old_size);
  ROWPOOL_TRY(log.status());
  const std::int64_t start = std::max<std::int64_t>(old_size - std::ssize(*log), 0);
  const change_mark next{epoch_.value(), wrapping_sum(log->back(), 1)};
  if (tidies) {
    // A disk that is nearly full keeps less of the past, and so can still commit.
    log = tidied(*log, changed_.size(),
                 std::min(longest_log(root->most_rows), store.spare_bytes / 32));
    ROWPOOL_TRY(log.status());
    root->tidy_size = std::ssize(*log);
  }
  for (int t = 0; t < table; ++t) {
    if (const words& ids = changed_.data()[t]; !ids.empty()) {
      change_group{ids, t, next}.append_to(*log);
    }
  }
  root->size = start + std::ssize(*log);
  words numbers = page_numbers(1 + start / page_words, end_page(root->size));
  log->resize(numbers.size() * page_words);
  numbers.push_back(0);
  log->insert(log->end(), {root->size, root->tidy_size, root->most_rows});
  log->resize(numbers.size() * page_words);
  ROWPOOL_TRY(store.write({table, numbers, std::as_bytes(std::span(*log))}));
  ROWPOOL_TRY(store.remove(table, page_numbers(end_page(root->size), end_page(old_size))));
  changed_ = std::vector<words>(changed_.size());
  noted_ = 0;
  return {};
}

result<change_mark> mark_of(const row_reader& commit) {
  const result<journal_root> root = pages_of(commit).root();
  ROWPOOL_TRY(root.status());
  const result<words> tail =
      root->size > 0 ? pages_of(commit).tail(root->size) : start_of_log(first_mark_of(commit));
  ROWPOOL_TRY(tail.status());
  return last_mark(*tail);
}

result<std::vector<words>> changes_of(const row_reader& commit, const change_mark& since) {
  const result<journal_root> root = pages_of(commit).root();
  ROWPOOL_TRY(root.status());
  for (std::int64_t reach = 1024;; reach *= 4) {
    const result<words> log = root->size > 0 ? pages_of(commit).from(root->size - reach, root->size)
                                             : start_of_log(first_mark_of(commit));
    auto found = log ? changes_since(*log, since, commit.schema().tables.size()) : log.status();
    ROWPOOL_TRY(found.status());
    if (*found) {
      return std::move(**found);
    }
    ROWPOOL_TRY(reach < root->size ? status{} : history_is_gone());
  }
}

result<std::vector<std::uint8_t>> find_stored(const row_reader& store, int table,
                                              std::span<const std::int64_t> ids) {
  const table_spec& spec = spec_of(store.schema(), table);
  std::vector<std::uint8_t> found(ids.size());
  std::vector<std::byte> records;
  for (std::size_t first = 0; first < ids.size(); first += chunk_rows_of(spec)) {
    const std::size_t count = std::min(chunk_rows_of(spec), ids.size() - first);
    records.resize(store_access::identity_of(store) ? 0 : count * to_size(spec.record_bytes()));
    ROWPOOL_TRY(store_access::read(store, {table, ids.subspan(first, count), records,
                                           std::span(found).subspan(first, count)}));
  }
  return found;
}

}  // namespace rowpool::storage::detail
