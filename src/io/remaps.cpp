#include "src/io/remaps.hpp"

#include <vector>

#include "src/io/format.hpp"

#include <rowpool/formats/detail/remapped_row.hpp>

namespace rowpool::io::detail {
namespace {

namespace core = rowpool::detail;

/// Room for a remapping in host memory.
struct host_copy {
  explicit host_copy(const row_remap& like)
      : bytes(core::to_size(like.entries.size() * like.entries.element_bytes())),
        remap{like.kind, like.entries.moved_to(bytes.data()), like.ids} {}

  std::vector<std::byte> bytes;
  row_remap remap;
};

/// Compares the two at each id that `listed` has an entry for.
status compare(const row_remap& listed, const row_remap& saved, const row_remap& given) {
  const bool hashed = listed.kind == remap_kind::hash;
  for (std::int64_t i = 0; i < (hashed ? listed.entries.size() / 2 : listed.ids); ++i) {
    const std::int64_t id = hashed ? listed.entries[2 * i] : i;
    if (id >= 0 && id < listed.ids &&
        core::remapped_row(saved, id) != core::remapped_row(given, id)) {
      return invalid("it was saved with id ", id, " in row ", core::remapped_row(saved, id),
                     "; the given remapping has row ", core::remapped_row(given, id));
    }
  }
  return {};
}

std::string summary_of(const row_remap& remap) {
  return remap.kind == remap_kind::none ? "no remapping"
                                        : concat("a remapping of ", remap.ids, " ids");
}

}  // namespace

status check_same_remap(const file_reader& reader, const row_remap& saved, any_memory& memory,
                        const row_remap& given) {
  if (summary_of(saved) != summary_of(given)) {
    return invalid("it was saved with ", summary_of(saved), "; the given table has ",
                   summary_of(given));
  }
  if (saved.kind == remap_kind::none || saved.ids == 0) {
    return {};
  }
  host_copy from_file(saved);
  ROWPOOL_TRY(reader.read(saved.entries.data(), from_file.bytes));
  host_copy from_caller(given);
  const auto place = memory.await("the remapping", given.entries.data());
  ROWPOOL_TRY(place.status());
  ROWPOOL_TRY((*place)->copy_and_wait(from_caller.bytes.data(), given.entries.data(),
                                      from_caller.bytes.size()));
  ROWPOOL_TRY(compare(from_file.remap, from_file.remap, from_caller.remap));
  return compare(from_caller.remap, from_file.remap, from_caller.remap);
}

}  // namespace rowpool::io::detail
