// A snapshot's tables, as they are published.

#include <rowpool/storage/detail/journal.hpp>
#include <rowpool/storage/detail/store_access.hpp>
#include <rowpool/storage/detail/tiers_access.hpp>

namespace rowpool::storage {
namespace {

using namespace detail;
using io::detail::table_changes;

/// All tables have one journal, which is read once for them.
struct published_commit {
  std::shared_ptr<const row_reader> rows;
  unseen_rows unseen;
  std::optional<change_mark> since{};
  std::vector<std::vector<std::int64_t>> changed{};
};

class stored_source final : public io::detail::table_source {
 public:
  stored_source(std::shared_ptr<published_commit> commit, int table)
      : commit_(std::move(commit)), table_(table) {
    const schema& all = store().schema();
    const table_origin origin = origin_of(all, table);
    name = spec().name;
    grows = !spec().rows;
    shape = {nullptr, spec().rows.value_or(0), spec().width, spec().layout};
    recipe =
        concat(all.seed, " ", to_bits(all.initial_range), " ", origin.table, " ", origin.first_row,
               " ", origin.first_column, " ", grows ? -1 : static_cast<int>(commit_->unseen));
  }

  result<std::vector<std::int64_t>> ids() override { return store().ids(table_); }

  result<std::vector<std::uint8_t>> has(std::span<const std::int64_t> some) override {
    return find_stored(store(), table_, some);
  }

  result<table_changes> changes_since(std::span<const change_mark> since) override {
    if (commit_->since != since[0]) {
      auto found = changes_of(store(), since[0]);
      ROWPOOL_TRY(found.status());
      commit_->changed = std::move(*found);
      commit_->since = since[0];
    }
    const std::vector<std::int64_t>& changed = commit_->changed.data()[table_];
    ROWPOOL_TRY(check_ids(store().schema(), table_, changed));
    // An erased row of any other table has its unseen values.
    const auto is_there = grows ? has(changed) : std::vector<std::uint8_t>(changed.size(), 1);
    ROWPOOL_TRY(is_there.status());
    table_changes made;
    for (std::size_t i = 0; i < changed.size(); ++i) {
      ((*is_there)[i] != 0 ? made.written : made.erased).push_back(changed[i]);
    }
    return made;
  }

  result<table_view> rows(std::span<const std::int64_t> some,
                          std::vector<std::byte>& room) override {
    const std::size_t record_bytes = to_size(spec().record_bytes());
    room.resize(some.size() * record_bytes);
    ROWPOOL_TRY(store().get({table_, some, room}, commit_->unseen));
    table_view made(room.data(), std::ssize(some), shape.width, shape.layout);
    made.row_stride = spec().record_bytes();
    return made;
  }

 private:
  [[nodiscard]] const row_reader& store() const { return *commit_->rows; }
  [[nodiscard]] const table_spec& spec() const { return spec_of(store().schema(), table_); }

  std::shared_ptr<published_commit> commit_;
  int table_;
};

}  // namespace

result<io::detail::table_sources> snapshot_access::sources(const snapshot& from) {
  std::optional<std::vector<change_mark>> marks;
  if (store_access::identity_of(*from.rows_)) {
    const result<change_mark> mark = mark_of(*from.rows_);
    ROWPOOL_TRY(mark.status());
    marks = {*mark};
  }
  const auto commit =
      std::make_shared<published_commit>(published_commit{from.rows_, from.unseen_});
  io::detail::table_sources tables;
  for (int t = 0; t < std::ssize(from.schema().tables); ++t) {
    tables.emplace_back(std::make_unique<stored_source>(commit, t))->marks = marks;
  }
  return tables;
}

status snapshot::publish(const any_executor& exec, const std::filesystem::path& path,
                         const io::publish_options& options) const {
  const auto tables = snapshot_access::sources(*this);
  ROWPOOL_TRY(tables.status());
  return io::detail::publish_sources(
      exec, path, *tables, io::detail::name_features(one_feature_each(tables->size()), *tables),
      options);
}

}  // namespace rowpool::storage
