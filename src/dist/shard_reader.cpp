#include "src/dist/shard_reader.hpp"

#include <rowpool/storage/detail/tiers_access.hpp>
#include <rowpool/tables/quantize.hpp>

#include "src/support/catching.hpp"
#include "src/support/checksum.hpp"

namespace rowpool::dist::detail {

row_layout travel_layout(const topology& all, int table) {
  row_layout layout = at(all.whole.tables, table).layout;
  layout.scales =
      keeps_scales(layout, scale_placement::separate) ? scale_placement::back : layout.scales;
  return all.shards_of(table).size() == 1 || all.divides_rows(table) ? layout : row_layout{};
}

status shard_reader::open() {
  return rank_.others.agree(collective::publish, catching([&] { return open_own(); }));
}

status shard_reader::open_own() {
  ROWPOOL_TRY(rank_.moves.check_not_capturing("a call of sharded tables"));
  result<io::detail::table_sources> stored = io::detail::table_sources();
  if (rank_.own.tiers) {
    const result<storage::snapshot> taken = rank_.own.tiers->snapshot();
    stored = taken ? storage::detail::snapshot_access::sources(*taken) : taken.status();
    ROWPOOL_TRY(stored.status());
  }
  sources_.resize(rank_.all.shards.size());
  for (const own_shard& each : rank_.own.shards) {
    auto source = each.where == in_tiers ? std::move(at(*stored, each.table))
                                         : io::detail::source_of(rank_.own.rows_of(each));
    ROWPOOL_TRY(about(
        source && (*source)->shape.remap.kind != remap_kind::none
            ? fail(errc::unsupported, "its rows are remapped, so it has been published already")
            : source.status(),
        rank_.all.name_of(each.number)));
    at(sources_, each.number) = std::move(*source);
  }
  return {};
}

result<shard_reader::words> shard_reader::answer(question what, int shard,
                                                 std::span<const std::int64_t> arguments) {
  io::detail::table_source& source = *at(sources_, shard);
  if (what == question::summary) {
    words made{source.grows ? 1 : 0,
               static_cast<std::int64_t>(checksum(source.recipe.data(), source.recipe.size())),
               source.marks ? 1 : 0};
    for (const change_mark& each : source.marks.value_or(std::vector<change_mark>())) {
      made.insert(made.end(), {each.epoch, each.version});
    }
    return made;
  }
  if (what == question::changes) {
    std::vector<change_mark> since;
    for (std::size_t i = 0; i < arguments.size(); i += 2) {
      since.push_back({arguments[i], arguments[i + 1]});
    }
    const auto found = source.changes_since(since);
    ROWPOOL_TRY(found.status());
    words made{std::ssize(found->written)};
    made.insert(made.end(), found->written.begin(), found->written.end());
    made.insert(made.end(), found->erased.begin(), found->erased.end());
    return made;
  }
  if (what == question::has) {
    const auto found = source.has(arguments);
    ROWPOOL_TRY(found.status());
    return words(found->begin(), found->end());
  }
  if (what == question::ids) {
    return source.ids();
  }
  const result<table_view> rows = source.rows(arguments, fetched_);
  ROWPOOL_TRY(rows.status());
  const row_layout layout = travel_layout(rank_.all, at(rank_.all.shards, shard).table);
  words made(to_size(ceil_div(rows->rows * row_bytes(layout, rows->width), 8)));
  ROWPOOL_TRY(
      quantize_into(default_executor(), *rows, {made.data(), rows->rows, rows->width, layout}));
  return made;
}

/// The other ranks learn `what`, the shard and the arguments from rank 0.
result<shard_reader::words> shard_reader::exchange(const status& own, question& what, int shard,
                                                   words arguments) {
  peers& others = rank_.others;
  const auto tell = [&](const status& outcome, const peer_values& values) {
    return others.agree(collective::publish, outcome, {},
                        std::vector(to_size(others.ranks()), values));
  };
  // Every rank learns whether the receiver has room before anything moves.
  const auto send = [&](words& list, std::int64_t size, int from, int to) -> status {
    ROWPOOL_TRY(tell(catching([&] {
                       return list.resize(others.rank() == to ? to_size(size) : list.size()),
                              status{};
                     }),
                     {}));
    const auto bytes_if = [&](bool wanted) {
      return std::as_writable_bytes(std::span(list).first(wanted ? list.size() : 0));
    };
    return others.swap([&](int peer) { return bytes_if(others.rank() == from && peer == to); },
                       [&](int peer) { return bytes_if(others.rank() == to && peer == from); });
  };
  ROWPOOL_TRY(tell(own, {static_cast<std::int64_t>(what), shard, std::ssize(arguments)}));
  const auto [asked, number, size] = others.values_from(0);
  what = static_cast<question>(asked);
  if (what == question::none) {
    return words();
  }
  shard = static_cast<int>(number);
  const int owner = at(rank_.all.shards, shard).rank;
  ROWPOOL_TRY(send(arguments, size, 0, owner));
  result<words> made =
      others.rank() == owner ? catching([&] { return answer(what, shard, arguments); }) : words();
  ROWPOOL_TRY(tell(about(made.status(), rank_.all.name_of(shard)), {made ? std::ssize(*made) : 0}));
  ROWPOOL_TRY(send(*made, others.values_from(owner)[0], owner, 0));
  return made;
}

result<shard_reader::words> shard_reader::ask(question what, int shard, words arguments) {
  ROWPOOL_TRY(failure_);
  result<words> made = exchange({}, what, shard, std::move(arguments));
  failure_ = made.status();
  return made;
}

status shard_reader::finish(const status& outcome) {
  question what = question::none;
  return failure_ ? exchange(outcome, what, 0, {}).status() : failure_;
}

status shard_reader::serve() {
  for (question what = question::summary; what != question::none;) {
    ROWPOOL_TRY(exchange({}, what, 0, {}).status());
  }
  return {};
}

}  // namespace rowpool::dist::detail
