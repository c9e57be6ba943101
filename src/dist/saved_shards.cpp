#include "src/dist/saved_shards.hpp"

#include <algorithm>
#include <charconv>

#include <rowpool/io/checkpoints.hpp>
#include <rowpool/io/detail/file_checks.hpp>
#include <rowpool/io/tables.hpp>
#include <rowpool/lookup/detail/row_source.hpp>
#include <rowpool/storage/detail/checks.hpp>

namespace rowpool::dist::detail {
namespace {

using io::detail::malformed;

status check_ids(const saved_shard& saved, const table_spec& table) {
  for (std::int64_t row = 0; saved.ids != nullptr && row < saved.weights.rows; ++row) {
    const std::int64_t id = saved.id_of(row);
    if ((row > 0 && id <= saved.id_of(row - 1)) ||
        !(table.hashed ? has_id(table, saved.place, id) : is_below(id, saved.place.rows))) {
      return malformed("it has id ", id, "; expected ascending ones ",
                       table.hashed ? "of its own" : concat("below ", saved.place.rows));
    }
  }
  return table.hashed && saved.ids == nullptr ? malformed("it is hashed, and has no ids")
                                              : status{};
}

/// Version 1 of the format has none, and nor has a shard in memory.
result<std::int64_t> read_decays(const io::safetensors_file& file, int number) {
  const std::string_view text = io::detail::find_note(file, decays_key(number)).value_or("0");
  std::int64_t decays = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), decays);
  if (problem != std::errc{} || end != text.data() + text.size() || decays < 0 ||
      decays > int64_max / 2) {
    return malformed("its metadata '", decays_key(number), "' is '", text, "'; expected a count");
  }
  return decays;
}

result<saved_shard> read_shard(const io::safetensors_file& file, int number, const shard& place,
                               const table_view& weights, std::int64_t state_columns) {
  const std::string name = tensor_of(number);
  const io::tensor* ids = file.find(name + ".ids");
  const io::tensor* state = file.find(name + ".state");
  const io::tensor* usage = file.find(name + ".usage");
  const auto holds = [&](const io::tensor* given, const char* dtype, std::int64_t columns) {
    return given != nullptr && given->dtype == dtype &&
           given->shape == std::vector{weights.rows * columns};
  };
  if (weights.width != place.columns ||
      (ids != nullptr ? !holds(ids, "I64", 1) : weights.rows != place.rows) ||
      (state_columns > 0 && !holds(state, "F32", state_columns))) {
    return malformed("it does not have the manifest's ", place.rows, " x ", place.columns,
                     " values, with ", state_columns, " columns of state");
  }
  if (usage != nullptr && !holds(usage, "U32", 2)) {
    return malformed("its usage is ", io::detail::describe(*usage),
                     "; expected two U32 for each of ", weights.rows, " rows");
  }
  const result<std::int64_t> decays = read_decays(file, number);
  ROWPOOL_TRY(decays.status());
  const auto data = [](const io::tensor* given) {
    return given != nullptr ? given->bytes.data() : nullptr;
  };
  const io::tensor* changes = file.find(name + ".changes");
  return saved_shard{place,
                     weights,
                     data(state),
                     data(usage),
                     ids,
                     *decays,
                     changes != nullptr ? changes->bytes : std::span<const std::byte>()};
}

}  // namespace

std::int64_t saved_shard::rows_before(std::int64_t whole_row) const {
  const std::int64_t id = whole_row - place.first_row;
  if (weights.rows == 0 || id_of(0) >= id) {
    return 0;
  }
  return last_at_most(weights.rows, id - 1, [&](std::int64_t row) { return id_of(row); }) + 1;
}

result<training_step> saved_shards::open() {
  result<manifest> found = manifest::read(call_.folder);
  ROWPOOL_TRY(found.status());
  saved_ = std::move(*found);
  for (const table_spec& each : saved_.tables.tables) {
    tables_.emplace(each.name, static_cast<int>(tables_.size()));
  }
  const result<io::safetensors_file> first = file_of_rank(0);
  ROWPOOL_TRY(first.status());
  result<training_step> step = io::load_checkpoint(first->path(), {}, call_.optimizer);
  ROWPOOL_TRY(step.status());
  if (const status usable = storage::detail::check_step(*step); !usable) {
    return malformed(first->path().string(), ": ", usable.message());
  }
  return step;
}

result<std::vector<saved_shard>> saved_shards::overlapping(const shard& wanted) {
  const table_spec& table = at(call_.all.whole.tables, wanted.table);
  const auto found = tables_.find(table.name);
  if (found == tables_.end()) {
    return invalid("the checkpoint has no table of that name");
  }
  if (const table_spec& saved = at(saved_.tables.tables, found->second);
      saved.rows != table.rows || saved.width != table.width) {
    return invalid("the checkpoint's table is ", saved.rows, " x ", saved.width, "; expected ",
                   table.rows, " x ", table.width);
  }
  if (at(saved_.tables.tables, found->second).hashed != table.hashed) {
    return invalid("the checkpoint's table is ", table.hashed ? "not " : "",
                   "hashed; expected the same as this one");
  }
  const auto ends_before = [](const shard& a, const shard& b) {
    return a.first_row + a.rows <= b.first_row || a.first_column + a.columns <= b.first_column;
  };
  const std::vector<int>& numbers = at(saved_.by_table, found->second);
  std::vector<saved_shard> sources;
  for (auto s = std::ranges::partition_point(
           numbers, [&](int each) { return ends_before(at(saved_.shards, each), wanted); });
       s != numbers.end() && !ends_before(wanted, at(saved_.shards, *s)); ++s) {
    const result<saved_shard> source = read(*s, table.layout.format);
    ROWPOOL_TRY(source.status());
    sources.push_back(*source);
  }
  return sources;
}

result<io::safetensors_file> saved_shards::file_of_rank(int rank) {
  if (!files_.contains(rank)) {
    const result<io::safetensors_file> opened = saved_.open_file(call_.folder, rank);
    ROWPOOL_TRY(opened.status());
    files_.emplace(rank, *opened);
  }
  return files_.at(rank);
}

result<saved_shard> saved_shards::read(int number, row_format format) {
  if (const auto known = shards_.find(number); known != shards_.end()) {
    return known->second;
  }
  const shard& place = at(saved_.shards, number);
  const result<io::safetensors_file> file = file_of_rank(place.rank);
  ROWPOOL_TRY(file.status());
  const std::string subject = concat(file->path().string(), ": ", tensor_of(number));
  if (file->find(tensor_of(number)) == nullptr) {
    return invalid(subject, ": it is missing; a frozen shard is not saved");
  }
  const result<table_view> weights = io::view_stored_rows(*file, tensor_of(number));
  ROWPOOL_TRY(weights.status());
  if (weights->layout.format != format) {
    return invalid(subject, ": it is ", to_string(weights->layout.format), "; expected ",
                   to_string(format));
  }
  const result<saved_shard> made =
      read_shard(*file, number, place, *weights, call_.state.columns(place.columns));
  ROWPOOL_TRY(about(made ? check_ids(*made, at(saved_.tables.tables, place.table)) : made.status(),
                    subject));
  return shards_.emplace(number, *made).first->second;
}

}  // namespace rowpool::dist::detail
