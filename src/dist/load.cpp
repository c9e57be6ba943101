// Each rank finds and checks all the saved shards that overlap its own, before any rank copies.

#include <map>

#include <rowpool/io/checkpoints.hpp>

#include "src/catching.hpp"
#include "src/dist/checkpoint.hpp"
#include "src/io/format.hpp"
#include "src/storage/checks.hpp"

namespace rowpool::dist::detail {
namespace {

using io::detail::malformed;

constexpr std::int64_t chunk_bytes = std::int64_t{4} << 20;

/// A saved shard, mapped.
struct source {
  shard place;
  table_view weights;
  const std::byte* state;
  const io::tensor* ids;  ///< Of a virtual table's rows.
};

/// Rows of one of this rank's shards, in host memory.
struct chunk {
  std::vector<std::int64_t> ids;
  std::vector<std::byte> weights;
  std::vector<float> state;
};

bool overlaps(const shard& a, const shard& b) {
  return a.first_row < b.first_row + b.rows && b.first_row < a.first_row + a.rows &&
         a.first_column < b.first_column + b.columns && b.first_column < a.first_column + a.columns;
}

class loader {
 public:
  explicit loader(const checkpoint_call& call) : call_(call), layout_(call.state) {}

  result<training_step> check() {
    result<manifest> read = manifest::read(call_.folder);
    ROWPOOL_TRY(read.status());
    saved_ = std::move(*read);
    const result<io::safetensors_file> first = file_of_rank(0);
    ROWPOOL_TRY(first.status());
    result<training_step> step = io::load_checkpoint(first->path(), {}, call_.optimizer);
    ROWPOOL_TRY(step.status());
    if (const status usable = storage::detail::check_step(*step); !usable) {
      return malformed(first->path().string(), ": ", usable.message());
    }
    ROWPOOL_TRY(call_.own.check_store(call_.optimizer));
    ROWPOOL_TRY(call_.own.check_state(call_.all, call_.optimizer, layout_));
    for (const held_shard& each : call_.own.shards) {
      ROWPOOL_TRY(
          about(each.frozen ? status{} : find_sources(each), call_.all.name_of(each.number)));
    }
    return step;
  }

  [[nodiscard]] const std::string& save_id() const { return saved_.save_id; }

  status copy(const training_step& step) {
    ROWPOOL_TRY(call_.mover.fence());
    // First, since stored rows take their age from it.
    ROWPOOL_TRY(call_.own.trains(in_tiers) ? call_.own.tiers->set_step(step) : status{});
    for (const auto& [to, sources] : plans_) {
      for (const source& from : sources) {
        // Column shards all have the same rows, so the first of them leads.
        if (from.place.first_column == sources[0].place.first_column) {
          ROWPOOL_TRY(copy_rows(*to, from, sources));
        }
      }
    }
    return {};
  }

 private:
  [[nodiscard]] const shard& place_of(const held_shard& each) const {
    return at(call_.all.shards, each.number);
  }

  [[nodiscard]] bool is_virtual(const held_shard& each) const {
    return each.where == in_tiers && !at(call_.own.store->schema().tables, each.table).rows;
  }

  status find_sources(const held_shard& to) {
    const shard& wanted = place_of(to);
    const table_spec& table = at(call_.all.whole.tables, wanted.table);
    const auto found = std::ranges::find(saved_.tables.tables, table.name, &table_spec::name);
    if (found == saved_.tables.tables.end()) {
      return invalid("the checkpoint has no table of that name");
    }
    if (found->rows != table.rows || found->width != table.width) {
      return invalid("the checkpoint's table is ", found->rows, " x ", found->width, "; expected ",
                     table.rows, " x ", table.width);
    }
    std::vector<source> sources;
    for (int s = 0; s < std::ssize(saved_.shards); ++s) {
      const shard& each = at(saved_.shards, s);
      if (each.table == found - saved_.tables.tables.begin() && overlaps(each, wanted)) {
        const result<source> opened = open(s, to);
        ROWPOOL_TRY(opened.status());
        sources.push_back(*opened);
      }
    }
    ROWPOOL_TRY(check_virtual(to, sources));
    plans_.emplace_back(&to, std::move(sources));
    return {};
  }

  /// A virtual table saves only the rows that it has seen.
  status check_virtual(const held_shard& to, std::span<const source> sources) const {
    const auto lists_ids = [](const source& from) { return from.ids != nullptr; };
    if (std::ranges::none_of(sources, lists_ids)) {
      return {};
    }
    const auto has_all_columns = [&](const source& from) {
      return from.place.first_column == sources[0].place.first_column;
    };
    if (!is_virtual(to) || !std::ranges::all_of(sources, has_all_columns)) {
      return invalid("it was saved from a virtual table; expected one again, in no wider shards");
    }
    const result<storage::snapshot> now = call_.own.tiers->snapshot();
    ROWPOOL_TRY(now.status());
    const result<storage::stored_tensor> rows = now->weights(to.table);
    ROWPOOL_TRY(rows.status());
    return rows->rows() == 0 ? status{}
                             : invalid("its virtual table has ", rows->rows(),
                                       " rows already; expected an empty one");
  }

  /// It stays mapped for as long as the loader lives.
  result<io::safetensors_file> file_of_rank(int rank) {
    if (!files_.contains(rank)) {
      const result<io::safetensors_file> opened = saved_.open_file(call_.folder, rank);
      ROWPOOL_TRY(opened.status());
      files_.emplace(rank, *opened);
    }
    return files_.at(rank);
  }

  result<source> open(int number, const held_shard& to) {
    const shard& place = at(saved_.shards, number);
    const result<io::safetensors_file> opened = file_of_rank(place.rank);
    ROWPOOL_TRY(opened.status());
    const io::safetensors_file& file = *opened;
    const std::string name = tensor_of(number);
    const std::string where = concat(file.path().string(), ": ", name);
    if (file.find(name) == nullptr) {
      return invalid(where, " is missing; a frozen shard is not saved");
    }
    const result<table_view> weights = io::view_table(file, name);
    ROWPOOL_TRY(weights.status());
    if (weights->layout.format != to.format) {
      return invalid(where, " is ", to_string(weights->layout.format), "; expected ",
                     to_string(to.format));
    }
    const io::tensor* ids = file.find(name + ".ids");
    const io::tensor* state = file.find(name + ".state");
    const auto holds = [&](const io::tensor* given, const char* dtype, std::int64_t columns) {
      return given != nullptr && given->dtype == dtype &&
             given->shape == std::vector{weights->rows * columns};
    };
    const std::int64_t state_columns = layout_.columns(place.columns);
    if (weights->width != place.columns ||
        (ids != nullptr ? !holds(ids, "I64", 1) : weights->rows != place.rows) ||
        (state_columns > 0 && !holds(state, "F32", state_columns))) {
      return malformed(where, " does not have the manifest's ", place.rows, " x ", place.columns,
                       " values, with ", state_columns, " columns of state");
    }
    const source made{place, *weights, state != nullptr ? state->bytes.data() : nullptr, ids};
    for (std::int64_t row = 0; ids != nullptr && row < weights->rows; ++row) {
      if (const std::int64_t id = id_of(made, row); id < 0 || id >= place.rows) {
        return malformed(where, " has id ", id, "; expected one below ", place.rows);
      }
    }
    return made;
  }

  static std::int64_t id_of(const source& from, std::int64_t row) {
    return from.ids != nullptr ? load<std::int64_t>(from.ids->bytes.data() + 8 * row) : row;
  }

  /// Copies the columns that a saved row shares with the chunk's last.
  void copy_columns(const source& from, std::int64_t row, const shard& to, chunk& rows) const {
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
      float* place = rows.state.data() + last * layout_.columns(to.columns) + to_column;
      std::copy_n(from.state + 4 * (row * layout_.columns(from.place.columns) + from_column),
                  4 * size, reinterpret_cast<std::byte*>(place));
    };
    for (std::int64_t array = 0; array < layout_.per_column; ++array) {
      copy_state(array * from.place.columns + read, array * to.columns + written, count);
    }
    if (layout_.per_row > 0) {
      copy_state(layout_.per_column * from.place.columns, layout_.per_column * to.columns,
                 layout_.per_row);
    }
  }

  status copy_rows(const held_shard& to, const source& lead,
                   std::span<const source> sources) const {
    const shard& place = place_of(to);
    const std::int64_t bytes = row_bytes({to.format}, place.columns);
    const std::int64_t most = ceil_div(chunk_bytes, bytes + 4 * to.state_columns);
    const std::int64_t shift = lead.place.first_row - place.first_row;
    const bool by_columns = sources.back().place.first_column != sources[0].place.first_column;
    const std::int64_t room = std::min(most, lead.weights.rows);
    chunk rows{{},
               std::vector<std::byte>(to_size(room * bytes)),
               std::vector<float>(to_size(room * to.state_columns))};
    // Rows with no list of ids are in order, so that only the shared ones need a look.
    const bool ordered = lead.ids == nullptr;
    const std::int64_t first = ordered ? std::max<std::int64_t>(-shift, 0) : 0;
    const std::int64_t end =
        ordered ? std::min(place.rows - shift, lead.weights.rows) : lead.weights.rows;
    for (std::int64_t row = first; row < end; ++row) {
      if (const std::int64_t id = id_of(lead, row) + shift; id >= 0 && id < place.rows) {
        rows.ids.push_back(id);
        for (const source& from : by_columns ? sources : std::span(&lead, 1)) {
          copy_columns(from, row, place, rows);
        }
      }
      if (std::ssize(rows.ids) == most || (row + 1 == end && !rows.ids.empty())) {
        ROWPOOL_TRY(write(to, rows));
        rows.ids.clear();
      }
    }
    return {};
  }

  status write(const held_shard& to, chunk& rows) const {
    const std::int64_t count = std::ssize(rows.ids);
    const table_view weights(rows.weights.data(), count, place_of(to).columns, {to.format});
    if (to.where == in_tiers) {
      return call_.own.tiers->set_rows(to.table, rows.ids, weights,
                                       view(rows.state.data(), count, to.state_columns));
    }
    const auto put = [&](strided_rows target, std::byte* packed) {
      return target.with(rows.ids[0], {packed, to_size(count * target.bytes)},
                         [&](std::byte* place, std::span<std::byte> part) {
                           return call_.mover.copy(place, part.data(), part.size());
                         });
    };
    const trained_table& target = call_.own.rows_of(to);
    ROWPOOL_TRY(put(strided_rows::of(target.weights()), rows.weights.data()));
    return put(strided_rows::of(target.state()), reinterpret_cast<std::byte*>(rows.state.data()));
  }

  const checkpoint_call& call_;
  state_layout layout_;
  manifest saved_;
  std::map<int, io::safetensors_file> files_;
  std::vector<std::pair<const held_shard*, std::vector<source>>> plans_;
};

}  // namespace

result<training_step> load_shards(const checkpoint_call& call) {
  loader reader(call);
  result<training_step> step = catching([&] { return reader.check(); });
  ROWPOOL_TRY(call.others.agree(collective::load, step.status(),
                                {{"which checkpoint this is", reader.save_id()}}));
  ROWPOOL_TRY(call.others.agree(collective::load, catching([&] { return reader.copy(*step); })));
  return step;
}

}  // namespace rowpool::dist::detail
