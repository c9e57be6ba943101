#include <algorithm>
#include <map>

#include <rowpool/formats/detail/table_arrays.hpp>
#include <rowpool/io/detail/table_places.hpp>
#include <rowpool/io/tables.hpp>

#include "src/io/descriptions.hpp"
#include "src/io/file_reader.hpp"
#include "src/io/foreign_tables.hpp"
#include "src/io/format.hpp"

namespace rowpool::io::detail {

result<model_places> find_places(const std::filesystem::path& path,
                                 std::span<const std::string> names) {
  result<file_reader> reader = file_reader::open(path, file_contents::kind::any);
  ROWPOOL_TRY(reader.status());
  const tensor_file& file = reader->file();
  model_places made;
  std::map<const open_file*, std::size_t> numbers;
  const auto place_of = [&](const byte_rows& rows, std::int64_t offset) -> model_places::array {
    if (rows.bytes == 0) {
      return {};
    }
    const open_file& holder = reader->holder_of(rows.data);
    return {numbers.try_emplace(&holder, numbers.size()).first->second, rows.data - holder.start,
            rows.stride, rows.bytes, offset};
  };
  for (const std::string& name :
       names.empty() ? table_names(file) : std::vector(names.begin(), names.end())) {
    const auto parts = view_parts(file, name, &*reader);
    if (!parts && names.empty() && parts.status().code() == errc::bad_file &&
        file.find(name) != nullptr && !find_note(file, concat(table_key, name)) &&
        std::ranges::all_of(table_tensors(file, name), [&](const std::string& each) {
          return find_readable(file, each).ok();
        })) {
      continue;
    }
    ROWPOOL_TRY(parts.status());
    const table_view& like = parts->front();
    if (like.remap.kind != remap_kind::none || find_ids(file, name) != nullptr) {
      return invalid(path.string(), ": table '", name,
                     "' is remapped or lists its ids, so a row's place does not follow from its "
                     "id; load it instead");
    }
    model_places::table& own = made.tables.emplace_back(
        model_places::table{name, 0, like.width, with_scales_inside(like.layout), {}});
    for (const table_view& part : *parts) {
      if (const auto arrays = arrays_of(part); part.rows > 0) {
        const auto offsets = offsets_inside(part);
        own.parts.push_back({own.rows,
                             {place_of(arrays[0], offsets[0]), place_of(arrays[1], offsets[1]),
                              place_of(arrays[2], offsets[2])}});
        own.rows += part.rows;
      }
    }
  }
  if (made.tables.empty()) {
    return malformed(path.string(), ": it has no table that Rowpool can read");
  }
  made.files.resize(numbers.size());
  for (const auto& [holder, number] : numbers) {
    const std::shared_ptr<const input_file> input = holder->input;
    made.files[number] = {holder->path, input->descriptor(),
                          [input] { return input->read(0, {}); }};
  }
  return made;
}

}  // namespace rowpool::io::detail
