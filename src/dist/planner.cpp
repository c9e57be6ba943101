// Greedy: the heaviest part goes to the least loaded rank that has room for it.

#include <algorithm>
#include <cmath>

#include <rowpool/dist/planner.hpp>
#include <rowpool/formats/detail/row_codec.hpp>
#include <rowpool/lookup/vbe_layout.hpp>

#include "src/dist/rank_loads.hpp"
#include "src/dist/topology.hpp"
#include "src/support/catching.hpp"

namespace rowpool::dist {
namespace {

using namespace detail;

/// Lookups decide a step's time and bytes only its memory, so bytes weigh less.
constexpr double byte_weight = 0.25;
/// Dividing a table costs traffic, so it stays whole up to this many fair shares of the load.
constexpr double tolerated_excess = 1.25;
/// Column shards start on a byte in every format.
constexpr std::int64_t column_unit = 4;

class planner {
 public:
  planner(const model& whole, const planner_options& options)
      : whole_(whole),
        options_(options),
        cap_(options.bytes_a_rank.value_or(int64_max)),
        needs_whole_bags_(whole.tables.size()) {
    for (const feature& each : whole.features) {
      const bool may_skip = each.pooling == pooling::mean && at(whole.tables, each.table).hashed;
      if ((each.pooling == pooling::max || may_skip) && !whole.sequence) {
        needs_whole_bags_[to_size(each.table)] = true;
      }
    }
    for (int t = 0; t < std::ssize(whole.tables); ++t) {
      all_work_ += work_of(all_of(t));
      all_bytes_ += bytes_of(all_of(t));
    }
  }

  result<std::vector<shard>> plan() {
    std::vector<shard> parts;
    for (int t = 0; t < std::ssize(whole_.tables); ++t) {
      divide(t, parts);
    }
    const status balanced = deal(parts, false);
    ROWPOOL_TRY(balanced ? balanced : deal(parts, true));
    std::ranges::sort(placed_, {}, [](const shard& each) {
      return std::tuple(each.table, each.first_row, each.first_column);
    });
    return placed_;
  }

 private:
  [[nodiscard]] const table_spec& spec_of(const shard& part) const {
    return at(whole_.tables, part.table);
  }
  [[nodiscard]] shard all_of(int table) const {
    const table_spec& spec = at(whole_.tables, table);
    return {.table = table, .rows = spec.rows, .columns = spec.width};
  }

  [[nodiscard]] std::int64_t bytes_a_row(const shard& part) const {
    const table_spec& spec = spec_of(part);
    row_layout with_scales = spec.layout;
    with_scales.scales = scale_placement::front;
    const std::int64_t state =
        takes_any_value(spec.layout.format) ? options_.state.columns(part.columns) : 0;
    return spec.in_store ? 0 : row_bytes(with_scales, part.columns) + 4 * state;
  }
  [[nodiscard]] double bytes_of(const shard& part) const {
    return static_cast<double>(part.rows) * static_cast<double>(bytes_a_row(part));
  }

  /// The bytes that a sample reads, and those of a result.
  [[nodiscard]] double work_of(const shard& part) const {
    const table_spec& spec = spec_of(part);
    const double share =
        spec.rows > 0 ? static_cast<double>(part.rows) / static_cast<double>(spec.rows) : 0;
    return share * spec.lookups * static_cast<double>(row_bytes(spec.layout, part.columns)) +
           4 * static_cast<double>(part.columns);
  }

  /// The loads of all tables add up to 1 at most.
  [[nodiscard]] double load_of(const shard& part) const {
    return (work_of(part) / all_work_ + byte_weight * bytes_of(part) / std::max(all_bytes_, 1.0)) /
           (1 + byte_weight);
  }

  [[nodiscard]] bool may_cut_rows(int table) const {
    const partition spec = at(whole_.tables, table).partition;
    return spec == partition::row_wise ||
           (spec == partition::automatic && !needs_whole_bags_[to_size(table)]);
  }

  [[nodiscard]] std::int64_t parts_for(const shard& all) const {
    const partition spec = spec_of(all).partition;
    if (spec != partition::automatic) {
      return spec == partition::table_wise ? 1 : options_.ranks;
    }
    // Many optimizers refuse column shards, so these are a last resort.
    const bool by_rows = may_cut_rows(all.table);
    if (!by_rows && options_.state.per_row > 0 && takes_any_value(spec_of(all).layout.format)) {
      return 1;
    }
    const double shares = load_of(all) * options_.ranks;
    const double for_load = by_rows && shares > tolerated_excess ? shares : 1;
    const double for_room = bytes_of(all) / std::max(static_cast<double>(cap_), 1.0);
    return static_cast<std::int64_t>(
        std::min<double>(std::ceil(std::max(for_load, for_room)), options_.ranks));
  }

  void divide(int table, std::vector<shard>& parts) const {
    const shard all = all_of(table);
    const bool by_rows = may_cut_rows(table);
    const std::int64_t unit = round_up(column_unit, block_width(spec_of(all).layout.format));
    const std::int64_t units = by_rows ? all.rows : ceil_div(all.columns, unit);
    const std::int64_t count = std::max<std::int64_t>(std::min(parts_for(all), units), 1);
    for (std::int64_t i = 0, first = 0; i < count; ++i) {
      const std::int64_t size = units / count + (i < units % count ? 1 : 0);
      shard& part = parts.emplace_back(all);
      if (by_rows) {
        part.first_row = first;
        part.rows = size;
      } else {
        part.first_column = first * unit;
        part.columns = std::min(size * unit, all.columns - part.first_column);
      }
      first += size;
    }
  }

  /// -1 if no rank has room. Packing `tightly` takes the fullest, and forgets about balance.
  int rank_for(const shard& part, bool tightly, rank_loads& ranks) const {
    if (!product_fits(part.rows, bytes_a_row(part))) {
      return -1;
    }
    const std::int64_t bytes = part.rows * bytes_a_row(part);
    return tightly ? ranks.fullest(bytes) : ranks.least_loaded(part.table, bytes);
  }

  void put(shard part, int rank, rank_loads& ranks) {
    part.rank = rank;
    ranks.add(rank, part.table, load_of(part), part.rows * bytes_a_row(part));
    placed_.push_back(part);
  }

  status place(shard part, bool tightly, rank_loads& ranks) {
    int rank = rank_for(part, tightly, ranks);
    for (; rank < 0; rank = rank_for(part, tightly, ranks)) {
      const int roomiest = ranks.roomiest();
      shard head = part;
      head.rows =
          tightly && may_cut_rows(part.table) ? ranks.room_of(roomiest) / bytes_a_row(part) : 0;
      if (head.rows == 0) {
        return does_not_fit(part, ranks.room_of(roomiest));
      }
      put(head, roomiest, ranks);
      part.first_row += head.rows;
      part.rows -= head.rows;
    }
    put(part, rank, ranks);
    return {};
  }

  [[nodiscard]] status does_not_fit(const shard& part, std::int64_t room) const {
    const auto text = [](double bytes) {
      return static_cast<std::uint64_t>(std::min(bytes, 1e19));
    };
    return fail(errc::out_of_memory, "table '", spec_of(part).name, "' does not fit: ", part.rows,
                " x ", part.columns, " of it need ", text(bytes_of(part)),
                " bytes, and no rank has more than ", room, " left. The model needs ",
                text(all_bytes_), " bytes, on ", options_.ranks, " ranks of ", cap_);
  }

  status deal(std::vector<shard> parts, bool tightly) {
    rank_loads ranks(options_.ranks, cap_, whole_.tables.size());
    placed_.clear();
    // What can be cut comes last, to fill the gaps.
    std::ranges::sort(parts, {}, [&](const shard& part) {
      return std::tuple(tightly && may_cut_rows(part.table),
                        tightly ? -bytes_of(part) : -load_of(part), part.table, part.first_row,
                        part.first_column);
    });
    for (const shard& part : parts) {
      ROWPOOL_TRY(place(part, tightly, ranks));
    }
    return {};
  }

  const model& whole_;
  const planner_options& options_;
  std::int64_t cap_;
  double all_work_ = 0;
  double all_bytes_ = 0;
  /// Whether some feature takes each table's maximum, or a mean that may leave out unknown ids.
  std::vector<bool> needs_whole_bags_;
  std::vector<shard> placed_;
};

status check_hints(const table_spec& table) {
  if (!(table.lookups >= 0 && table.lookups <= 1e15)) {
    return invalid("lookups is ", table.lookups, "; expected from 0 to 1e15");
  }
  return table.partition <= partition::column_wise
             ? status{}
             : invalid("partition is ", static_cast<int>(table.partition),
                       "; expected an enumerator");
}

}  // namespace

result<std::vector<shard>> plan_shards(const model& whole, const planner_options& options) {
  return catching([&]() -> result<std::vector<shard>> {
    ROWPOOL_TRY(outline_of(whole).status());
    ROWPOOL_TRY(check_ranks(options.ranks));
    if (options.bytes_a_rank.value_or(0) < 0 || options.state.per_column < 0 ||
        options.state.per_row < 0 || options.state.per_column > 1024) {
      return invalid("bytes_a_rank is ", options.bytes_a_rank.value_or(0), " and the state has ",
                     options.state.per_column, " arrays and ", options.state.per_row,
                     " values; expected 0 or more, and up to 1024 arrays");
    }
    for (const table_spec& each : whole.tables) {
      ROWPOOL_TRY(about(check_hints(each), "table '", each.name, "'"));
    }
    result<std::vector<shard>> made = planner(whole, options).plan();
    ROWPOOL_TRY(made ? topology::make(whole, *made, options.ranks).status() : made.status());
    return made;
  });
}

}  // namespace rowpool::dist
