#include <cstring>
#include <limits>

#include <rowpool/io/detail/file_checks.hpp>

#include "src/dist/checkpoint.hpp"
#include "src/support/files.hpp"

namespace rowpool::dist::detail {
namespace {

using io::detail::find_note;
using io::detail::malformed;

constexpr const char* version_key = "rowpool.sharded";
constexpr const char* version = "2";
constexpr const char* save_key = "rowpool.sharded.save";
constexpr std::string_view file_prefix = "generation-";
constexpr std::string_view file_suffix = ".safetensors";

std::string name_key(std::size_t table) { return concat(version_key, ".table.", table); }

std::string hashed_key(std::size_t table) { return concat(version_key, ".hashed.", table); }

io::tensor matrix_of(const char* name, const std::vector<std::int64_t>& values,
                     std::int64_t columns) {
  return {name, "I64", {std::ssize(values) / columns, columns}, std::as_bytes(std::span(values))};
}

template <std::size_t Columns>
result<std::vector<std::array<std::int64_t, Columns>>> rows_of(const io::safetensors_file& file,
                                                               std::string_view name) {
  const io::tensor* found = file.find(name);
  if (found == nullptr || found->dtype != "I64" || found->shape.size() != 2 ||
      found->shape[1] != std::int64_t{Columns}) {
    return malformed("tensor '", name, "' is ",
                     found == nullptr ? "missing" : io::detail::describe(*found),
                     "; expected I64 with ", Columns, " columns");
  }
  std::vector<std::array<std::int64_t, Columns>> rows(to_size(found->shape[0]));
  std::ranges::copy(found->bytes, reinterpret_cast<std::byte*>(rows.data()));
  return rows;
}

result<manifest> parse(const io::safetensors_file& file) {
  if (const std::string_view found = find_note(file, version_key).value_or("");
      found != "1" && found != version) {
    return malformed("its sharded format version is '", found,
                     "'; this Rowpool reads versions 1 and ", version);
  }
  const auto generation = rows_of<1>(file, "generation");
  const auto tables = rows_of<2>(file, "tables");
  const auto shards = rows_of<6>(file, "shards");
  for (const status* each : {&generation.status(), &tables.status(), &shards.status()}) {
    ROWPOOL_TRY(*each);
  }
  manifest made;
  made.generation = generation->size() == 1 ? generation->front()[0] : 0;
  if (made.generation < 1 || made.generation == int64_max) {
    return malformed("its generation is ", made.generation, "; expected one number from 1 up");
  }
  made.save_id = find_note(file, save_key).value_or("");
  if (made.save_id.empty()) {
    return malformed("its metadata '", save_key, "' is missing");
  }
  for (const auto& [rows, width] : *tables) {
    const std::string name(find_note(file, name_key(made.tables.tables.size())).value_or(""));
    const bool hashed = find_note(file, hashed_key(made.tables.tables.size())).has_value();
    made.tables.tables.push_back({.name = name, .rows = rows, .width = width, .hashed = hashed});
  }
  constexpr int most_ranks = 1 << 20;
  int ranks = 1;
  for (const auto& [table, rank, first_row, rows, first_column, columns] : *shards) {
    made.shards.push_back({static_cast<int>(clamp(table, -1, std::ssize(*tables))),
                           static_cast<int>(clamp(rank, -1, most_ranks)), first_row, rows,
                           first_column, columns});
    ranks = std::min(std::max(ranks, made.shards.back().rank + 1), most_ranks);
  }
  const result<topology> whole = topology::make(made.tables, made.shards, ranks);
  ROWPOOL_TRY(whole ? status{} : malformed(whole.status().message()));
  made.by_table = whole->by_table;
  return made;
}

}  // namespace

std::filesystem::path manifest::path_in(const std::filesystem::path& folder) {
  return folder / "manifest.safetensors";
}

result<manifest> manifest::read(const std::filesystem::path& folder) {
  const auto file = io::safetensors_file::open(path_in(folder));
  ROWPOOL_TRY(file.status());
  result<manifest> made = parse(*file);
  ROWPOOL_TRY(about(made.status(), file->path().string()));
  return made;
}

status manifest::write(const std::filesystem::path& folder) const {
  io::metadata notes = stamp();
  notes.emplace(version_key, version);
  std::vector<std::int64_t> shapes;
  for (const table_spec& each : tables.tables) {
    notes[name_key(shapes.size() / 2)] = each.name;
    if (each.hashed) {
      notes.emplace(hashed_key(shapes.size() / 2), "1");
    }
    shapes.insert(shapes.end(), {each.rows, each.width});
  }
  std::vector<std::int64_t> places;
  for (const shard& each : shards) {
    places.insert(places.end(), {each.table, each.rank, each.first_row, each.rows,
                                 each.first_column, each.columns});
  }
  const std::vector number{generation};
  const std::array tensors{matrix_of("generation", number, 1), matrix_of("tables", shapes, 2),
                           matrix_of("shards", places, 6)};
  return io::save_tensors(path_in(folder), tensors, notes);
}

io::metadata manifest::stamp() const { return {{save_key, save_id}}; }

result<io::safetensors_file> manifest::open_file(const std::filesystem::path& folder,
                                                 int rank) const {
  auto file = io::safetensors_file::map(file_of(folder, generation, rank));
  if (file && find_note(*file, save_key) != save_id) {
    return malformed(file->path().string(), ": it is from another save than the manifest");
  }
  return file;
}

std::filesystem::path file_of(const std::filesystem::path& folder, std::int64_t generation,
                              int rank) {
  return folder / concat(file_prefix, generation, ".rank-", rank, file_suffix);
}

void keep_only(const std::filesystem::path& folder, std::int64_t generation) {
  const std::string kept = concat(file_prefix, generation, ".");
  std::error_code failed;
  for (std::filesystem::directory_iterator each(folder, failed), end; !failed && each != end;
       each.increment(failed)) {
    const std::string name = each->path().filename();
    const bool is_older =
        name.starts_with(file_prefix) && name.ends_with(file_suffix) && !name.starts_with(kept);
    const bool is_draft = name.starts_with(concat(draft_prefix, file_prefix));
    if ((is_older || is_draft) && name.find(".rank-") != std::string::npos) {
      std::error_code ignored;
      std::filesystem::remove(each->path(), ignored);
    }
  }
}

}  // namespace rowpool::dist::detail
