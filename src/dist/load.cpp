// Each rank finds and checks all the saved shards that overlap its own, before any rank copies.

#include <algorithm>
#include <optional>

#include <rowpool/storage/detail/tiers_access.hpp>

#include "src/dist/saved_shards.hpp"
#include "src/support/catching.hpp"

namespace rowpool::dist::detail {
namespace {

using storage::detail::tiers_access;
using sources = std::span<const saved_shard>;

constexpr std::int64_t chunk_bytes = std::int64_t{4} << 20;

/// Rows of one of this rank's shards, in host memory.
struct chunk {
  std::vector<std::int64_t> ids;
  std::vector<std::byte> weights;
  std::vector<std::byte> state;
  std::vector<storage::usage> usage;
};

bool are_side_by_side(sources from) {
  return from.size() > 1 && from[0].place.first_column != from[1].place.first_column;
}

class loader {
 public:
  explicit loader(const checkpoint_call& call) : call_(call), layout_(call.state), saved_(call) {}

  result<training_step> check() {
    ROWPOOL_TRY(call_.moves.check_not_capturing("a call of sharded tables"));
    const result<training_step> step = saved_.open();
    ROWPOOL_TRY(step.status());
    step_ = *step;
    const local_tables& own = call_.own;
    ROWPOOL_TRY(own.check_store(call_.optimizer));
    ROWPOOL_TRY(own.check_state(call_.all, call_.optimizer, layout_));
    ROWPOOL_TRY(own.trains(in_tiers) ? tiers_access::refresh(*own.tiers).status() : status{});
    for (const own_shard& each : own.shards) {
      ROWPOOL_TRY(
          about(each.frozen ? status{} : find_sources(each), call_.all.name_of(each.number)));
    }
    return step_;
  }

  [[nodiscard]] const std::string& save_id() const { return saved_.save_id(); }

  status copy() const {
    ROWPOOL_TRY(call_.moves.fence());
    ROWPOOL_TRY(call_.own.trains(in_tiers) ? call_.own.tiers->set_step(step_) : status{});
    for (const auto& [to, all] : plans_) {
      ROWPOOL_TRY(restart_log(*to, {}));
      const std::size_t together = are_side_by_side(all) ? all.size() : 1;
      for (std::size_t first = 0; first < all.size(); first += together) {
        ROWPOOL_TRY(copy_rows(*to, std::span(all).subspan(first, together)));
      }
      const bool is_same_part = all.size() == 1 && all[0].place.rows == place_of(*to).rows &&
                                all[0].place.columns == place_of(*to).columns;
      ROWPOOL_TRY(is_same_part ? restart_log(*to, all[0].changes) : status{});
      if (to->where == in_tiers && !all.empty()) {
        ROWPOOL_TRY(tiers_access::set_decays(
            *call_.own.tiers, to->table, std::ranges::max(all, {}, &saved_shard::decays).decays));
      }
    }
    return {};
  }

 private:
  [[nodiscard]] const shard& place_of(const own_shard& each) const {
    return at(call_.all.shards, each.number);
  }

  [[nodiscard]] const storage::table_spec& spec_of(const own_shard& stored) const {
    return at(call_.own.store->schema().tables, stored.table);
  }

  /// A store's journal has the load as one more change.
  status restart_log(const own_shard& of, std::span<const std::byte> saved) const {
    std::vector<std::int64_t> log(saved.size() / 8);
    std::copy_n(saved.data(), 8 * log.size(), reinterpret_cast<std::byte*>(log.data()));
    return of.where == in_memory ? io::detail::restart_log(call_.own.rows_of(of), std::move(log))
                                 : status{};
  }

  status find_sources(const own_shard& to) {
    result<std::vector<saved_shard>> found = saved_.overlapping(place_of(to));
    ROWPOOL_TRY(found.status());
    ROWPOOL_TRY(check_virtual(to, *found));
    plans_.emplace_back(&to, std::move(*found));
    return {};
  }

  /// A virtual table saves only the rows that it has seen.
  status check_virtual(const own_shard& to, sources all) const {
    const auto lists_ids = [](const saved_shard& from) { return from.ids != nullptr; };
    if (std::ranges::none_of(all, lists_ids)) {
      return {};
    }
    if (to.where != in_tiers || spec_of(to).rows) {
      return invalid("it was saved from a virtual table; expected one again");
    }
    const auto differ = [&](const saved_shard& a, const saved_shard& b) {
      return !lists_ids(a) || !lists_ids(b) || !std::ranges::equal(a.ids->bytes, b.ids->bytes);
    };
    if (are_side_by_side(all) && std::ranges::adjacent_find(all, differ) != all.end()) {
      return invalid(
          "it was saved from virtual column shards with different ids; expected no wider shards");
    }
    const result<std::int64_t> rows = tiers_access::count_rows(*call_.own.tiers, to.table);
    ROWPOOL_TRY(rows.status());
    return *rows == 0
               ? status{}
               : invalid("its virtual table has ", *rows, " rows already; expected an empty one");
  }

  /// Copies the columns that a saved row shares with the chunk's last.
  void copy_columns(const saved_shard& from, std::int64_t row, const shard& to, chunk& rows) const {
    const std::int64_t first = std::max(from.place.first_column, to.first_column);
    const std::int64_t count =
        std::min(from.place.first_column + from.place.columns, to.first_column + to.columns) -
        first;
    const std::int64_t read = first - from.place.first_column;
    const std::int64_t written = first - to.first_column;
    const std::int64_t last = std::ssize(rows.ids) - 1;
    const std::int64_t bytes = bits_per_value(from.weights.layout.format) / 8;
    std::copy_n(from.weights.row(row) + read * bytes, count * bytes,
                rows.weights.data() + (last * to.columns + written) * bytes);
    const auto copy_state = [&](std::int64_t from_column, std::int64_t to_column,
                                std::int64_t size) {
      std::copy_n(from.state + 4 * (row * layout_.columns(from.place.columns) + from_column),
                  4 * size,
                  rows.state.data() + 4 * (last * layout_.columns(to.columns) + to_column));
    };
    for (std::int64_t array = 0; array < layout_.per_column; ++array) {
      copy_state(array * from.place.columns + read, array * to.columns + written, count);
    }
    if (layout_.per_row > 0) {
      copy_state(layout_.per_column * from.place.columns, layout_.per_column * to.columns,
                 layout_.per_row);
    }
  }

  /// The greatest count among column shards. A row that was saved with none has been used once,
  /// now.
  [[nodiscard]] storage::usage usage_of(sources side_by_side, std::int64_t row) const {
    std::optional<storage::usage> most;
    for (const saved_shard& from : side_by_side) {
      if (from.usage != nullptr) {
        const auto used = load<storage::usage>(from.usage + to_size(row) * sizeof(storage::usage));
        most = most && most->count >= used.count ? most : used;
      }
    }
    return most.value_or(storage::usage{static_cast<std::uint32_t>(step_.count), 1});
  }

  /// Copies from one saved shard, or from several that have the same rows.
  status copy_rows(const own_shard& to, sources side_by_side) const {
    const saved_shard& lead = side_by_side[0];
    const shard& place = place_of(to);
    const table_spec& table = at(call_.all.whole.tables, place.table);
    const std::int64_t first = table.hashed ? 0 : lead.rows_before(place.first_row);
    const std::int64_t end =
        table.hashed ? lead.weights.rows : lead.rows_before(place.first_row + place.rows);
    const std::int64_t bytes = row_bytes({to.format}, place.columns);
    const std::int64_t room =
        std::min(ceil_div(chunk_bytes, bytes + 4 * to.state_columns), end - first);
    chunk rows{{},
               std::vector<std::byte>(to_size(room * bytes)),
               std::vector<std::byte>(to_size(room * 4 * to.state_columns)),
               {}};
    for (std::int64_t row = first; row < end; ++row) {
      if (const std::int64_t id = lead.id_of(row) + first_id(table, lead.place);
          has_id(table, place, id)) {
        rows.ids.push_back(id - first_id(table, place));
        rows.usage.push_back(usage_of(side_by_side, row));
        for (const saved_shard& from : side_by_side) {
          copy_columns(from, row, place, rows);
        }
      }
      if (std::ssize(rows.ids) == room || (row + 1 == end && !rows.ids.empty())) {
        ROWPOOL_TRY(to.where == in_tiers ? write_to_store(to, rows) : write_to_memory(to, rows));
        rows.ids.clear();
        rows.usage.clear();
      }
    }
    return {};
  }

  status write_to_store(const own_shard& to, const chunk& rows) const {
    const storage::table_spec& spec = spec_of(to);
    const std::int64_t bytes = row_bytes(spec.layout, spec.width);
    const std::int64_t state_bytes = 4 * spec.state_columns;
    std::vector<std::byte> records(rows.ids.size() * to_size(spec.record_bytes()));
    for (std::int64_t row = 0; row < std::ssize(rows.ids); ++row) {
      std::byte* record = records.data() + row * spec.record_bytes();
      std::copy_n(rows.weights.data() + row * bytes, bytes, record);
      std::copy_n(rows.state.data() + row * state_bytes, state_bytes, record + spec.state_offset());
      if (spec.tracks_usage) {
        store(record + spec.usage_offset(), at(rows.usage, row));
      }
    }
    return tiers_access::restore(*call_.own.tiers, to.table, rows.ids, records);
  }

  status write_to_memory(const own_shard& to, chunk& rows) const {
    const auto put = [&](const byte_rows& target, std::byte* packed) {
      return copy_packed(target, rows.ids[0], {packed, rows.ids.size() * to_size(target.bytes)},
                         [&](std::byte* place, std::span<std::byte> part) {
                           return call_.moves.copy(place, part.data(), part.size());
                         });
    };
    const auto [weights, state] = arrays_of(call_.own.rows_of(to));
    ROWPOOL_TRY(put(weights, rows.weights.data()));
    return put(state, rows.state.data());
  }

  const checkpoint_call& call_;
  state_layout layout_;
  saved_shards saved_;
  training_step step_;
  std::vector<std::pair<const own_shard*, std::vector<saved_shard>>> plans_;
};

}  // namespace

result<training_step> load_shards(const checkpoint_call& call) {
  loader reader(call);
  result<training_step> step = catching([&] { return reader.check(); });
  ROWPOOL_TRY(call.others.agree(collective::load, step.status(),
                                {{"which checkpoint this is", reader.save_id()}}));
  ROWPOOL_TRY(call.others.agree(collective::load, catching([&] { return reader.copy(); })));
  return step;
}

}  // namespace rowpool::dist::detail
