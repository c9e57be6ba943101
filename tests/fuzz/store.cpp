// Any bytes, as a file store: a segment of two blocks, and then the manifest. Checksums are mended,
// as docs/store-format.md defines them, so that edits reach the code behind them.

#include <rowpool/storage.hpp>
#include <rowpool/storage/detail/journal.hpp>
#include <rowpool/storage/detail/manifest.hpp>

#include "src/support/checksum.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/support/scratch.hpp"

namespace rowpool::fuzz {
namespace {

using detail::checksum;

constexpr std::size_t block = 4096;

void mend(std::string& segment, const storage::detail::manifest& commit) {
  for (std::size_t at = 0; at + 16 <= segment.size();) {
    const auto kind = detail::load<std::uint32_t>(&segment[at + 4]);
    if (kind < 1 || kind / 2 > commit.schema.tables.size() + 1) {
      at += block - at % block;
      continue;
    }
    const std::int64_t record =
        kind % 2 == 1 ? 0
                      : storage::detail::spec_of(commit.schema, static_cast<int>(kind / 2 - 1))
                            .record_bytes();
    const auto bytes = kind == 1 ? std::clamp<std::size_t>(
                                       detail::load<std::size_t>(&segment[at + 8]), 16, 2 * block)
                                 : static_cast<std::size_t>(16 + detail::round_up(record, 8));
    if (at + bytes <= segment.size()) {
      detail::store(&segment[at],
                    static_cast<std::uint32_t>(checksum(&segment[at + 4], bytes - 4) ^
                                               detail::mix(detail::mix(commit.identity) + at)));
    }
    at += bytes;
  }
}

/// All that a store lists is there, if damaged. It takes a change, and its journal can be searched.
void use(storage::row_store& store) {
  for (int t = 0; t < std::ssize(store.schema().tables); ++t) {
    const std::vector<std::int64_t> ids = store.ids(t).value();
    const auto bytes = static_cast<std::size_t>(store.schema().tables.data()[t].record_bytes());
    if (ids.size() * bytes < (1 << 20)) {
      std::vector<std::byte> records(ids.size() * bytes);
      require(store.get({t, ids, records}, storage::unseen_rows::error).code() !=
                  errc::index_out_of_range,
              "a listed row is unseen");
      accepted(store.put({t, ids, records}));
    }
  }
  if (const auto commit = store.snapshot(); accepted(commit.status())) {
    if (const auto mark = storage::detail::mark_of(**commit); accepted(mark.status())) {
      accepted(storage::detail::changes_of(**commit, {mark->epoch, mark->version / 2}).status());
    }
  }
}

}  // namespace
}  // namespace rowpool::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace rowpool;
  using namespace rowpool::fuzz;
  accepted(storage::open_descriptor(text_of(data, size)).status());
  if (size < 2 * block + 8) {
    return 0;
  }
  std::string segment(text_of(data, 2 * block));
  std::string manifest(text_of(data + 2 * block, size - 2 * block));
  const std::size_t covered = manifest.size() - 8;
  detail::store(&manifest[covered], checksum(manifest.data(), covered));
  const auto commit = storage::detail::decode(manifest);
  if (!accepted(commit.status())) {
    return 0;
  }
  mend(segment, *commit);
  const test::scratch folder;
  static_cast<void>(folder.write("00000000.rows", segment));
  static_cast<void>(folder.write("MANIFEST", manifest));
  const auto store = storage::reopen_file_store(folder / ".");
  if (accepted(store.status())) {
    accepted((*store)->verify());
    use(**store);
    require(storage::reopen_file_store(folder / ".", {.read_only = true}).status());
  }
  return 0;
}
