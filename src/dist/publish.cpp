// Joins the shards of each table on rank 0, as they are published.

#include <algorithm>
#include <cstring>
#include <rowpool/backend/executors.hpp>

#include "src/dist/shard_reader.hpp"
#include "src/support/catching.hpp"

namespace rowpool::dist::detail {
namespace {

using io::detail::table_changes;
using words = shard_reader::words;

class joined_source final : public io::detail::table_source {
 public:
  joined_source(const topology& all, int table, shard_reader& reader)
      : all_(all), table_(table), spec_(at(all.whole.tables, table)), reader_(reader) {}

  /// A table of virtual shards gets keys, unless a feature needs its number of rows.
  status open() {
    name = spec_.name;
    shape = {nullptr, spec_.rows, spec_.width, spec_.layout};
    grows = std::ranges::none_of(all_.whole.features, [&](const feature& each) {
      return each.table == table_ && each.transform != id_transform::none;
    });
    std::vector<change_mark> all_marks;
    bool is_tracked = true;
    for (const int s : all_.shards_of(table_)) {
      const result<words> summary = reader_.ask(question::summary, s);
      ROWPOOL_TRY(summary.status());
      const shard& part = at(all_.shards, s);
      grows = grows && (*summary)[0] != 0;
      describe(recipe, (*summary)[1], part.first_row, part.first_column, std::ssize(*summary));
      is_tracked = is_tracked && (*summary)[2] != 0;
      for (std::size_t i = 3; i < summary->size(); i += 2) {
        all_marks.push_back({(*summary)[i], (*summary)[i + 1]});
      }
      marks_end_.push_back(all_marks.size());
    }
    marks = is_tracked ? std::optional(all_marks) : std::nullopt;
    return {};
  }

  result<words> ids() override {
    words all;
    for (const int s : all_.shards_of(table_)) {
      const result<words> own = reader_.ask(question::ids, s);
      ROWPOOL_TRY(own.status());
      add_ids(s, *own, all);
    }
    sort_distinct(all);
    return all;
  }

  result<std::vector<std::uint8_t>> has(std::span<const std::int64_t> some) override {
    std::vector<std::uint8_t> found(some.size());
    for (const int s : all_.shards_of(table_)) {
      auto [own, places] = share_of(at(all_.shards, s), some);
      const result<words> answers = reader_.ask(question::has, s, std::move(own));
      ROWPOOL_TRY(answers.status());
      for (std::size_t i = 0; i < places.size(); ++i) {
        at(found, places[i]) |= static_cast<std::uint8_t>((*answers)[i]);
      }
    }
    return found;
  }

  result<table_changes> changes_since(std::span<const change_mark> since) override {
    table_changes made;
    std::size_t next = 0;
    for (std::size_t part = 0; part < marks_end_.size(); ++part) {
      words own_marks;
      for (; next < marks_end_[part]; ++next) {
        own_marks.insert(own_marks.end(), {since[next].epoch, since[next].version});
      }
      const int s = all_.shards_of(table_)[part];
      const result<words> found = reader_.ask(question::changes, s, own_marks);
      ROWPOOL_TRY(found.status());
      const std::span listed = std::span(*found).subspan(1);
      add_ids(s, listed.first(to_size(found->front())), made.written);
      add_ids(s, listed.subspan(to_size(found->front())), grows ? made.erased : made.written);
    }
    if (marks_end_.size() > 1 && !all_.divides_rows(table_) && !made.erased.empty()) {
      // An id stays for as long as any of its columns do.
      words erased = std::exchange(made.erased, {});
      sort_distinct(erased);
      const auto stays = has(erased);
      ROWPOOL_TRY(stays.status());
      for (std::size_t i = 0; i < erased.size(); ++i) {
        ((*stays)[i] != 0 ? made.written : made.erased).push_back(erased[i]);
      }
    }
    sort_distinct(made.written);
    sort_distinct(made.erased);
    return made;
  }

  result<table_view> rows(std::span<const std::int64_t> some,
                          std::vector<std::byte>& room) override {
    const row_layout layout = travel_layout(all_, table_);
    room.resize(some.size() * to_size(row_bytes(layout, spec_.width)));
    const mutable_table_view made(room.data(), std::ssize(some), spec_.width, layout);
    for (const int s : all_.shards_of(table_)) {
      const shard& part = at(all_.shards, s);
      auto [own, places] = share_of(part, some);
      const result<words> packed =
          own.empty() ? words() : reader_.ask(question::rows, s, std::move(own));
      ROWPOOL_TRY(packed.status());
      const table_view from(packed->data(), std::ssize(places), part.columns, layout);
      for (std::int64_t i = 0; i < from.rows; ++i) {
        std::memcpy(made.row(at(places, i)) + 4 * part.first_column, from.row(i),
                    to_size(from.row_stride));
      }
    }
    return table_view(made);
  }

 private:
  /// Those of some ids that belong to a shard, as it knows them, and their places among the others.
  [[nodiscard]] std::pair<words, words> share_of(const shard& part,
                                                 std::span<const std::int64_t> some) const {
    words own;
    words places;
    for (std::int64_t i = 0; i < std::ssize(some); ++i) {
      if (has_id(spec_, part, at(some, i))) {
        own.push_back(at(some, i) - first_id(spec_, part));
        places.push_back(i);
      }
    }
    return {std::move(own), std::move(places)};
  }

  /// A virtual shard may have been given ids that no lookup can send it.
  void add_ids(int shard_number, std::span<const std::int64_t> own, words& to) const {
    const shard& part = at(all_.shards, shard_number);
    for (const std::int64_t id : own) {
      if (spec_.hashed ? has_id(spec_, part, id) : id < part.rows) {
        to.push_back(id + first_id(spec_, part));
      }
    }
  }

  const topology& all_;
  int table_;
  const table_spec& spec_;
  shard_reader& reader_;
  std::vector<std::size_t> marks_end_;  ///< Of each shard, among the table's.
};

status write_joined(const topology& all, shard_reader& reader, const std::filesystem::path& path,
                    const io::publish_options& options) {
  io::detail::table_sources tables;
  for (int t = 0; t < std::ssize(all.whole.tables); ++t) {
    const table_spec& spec = at(all.whole.tables, t);
    const row_format format = spec.layout.format;
    if ((has_scales(format) || has_blocks(format)) && travel_layout(all, t).format != format &&
        !options.layout && options.since.empty()) {
      return invalid("table '", spec.name,
                     "' has quantized column shards, which would be quantized again; expected a "
                     "layout to be chosen");
    }
    auto joined = std::make_unique<joined_source>(all, t, reader);
    ROWPOOL_TRY(joined->open());
    tables.push_back(std::move(joined));
  }
  std::vector<io::named_feature> features = io::detail::name_features(all.whole.features, tables);
  for (io::named_feature& each : features) {
    each.sequence = all.whole.sequence;
  }
  return io::detail::publish_sources(default_executor(), path, tables, features, options);
}

}  // namespace

status publish_shards(const rank_view& rank, const std::filesystem::path& path,
                      const io::publish_options& options) {
  shard_reader reader(rank);
  ROWPOOL_TRY(reader.open());
  return rank.others.rank() != 0 ? reader.serve() : reader.finish(catching([&] {
    return write_joined(rank.all, reader, path, options);
  }));
}

}  // namespace rowpool::dist::detail
