#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <numeric>

#include <rowpool/io/detail/table_places.hpp>
#include <rowpool/storage/detail/read_only.hpp>
#include <rowpool/storage/in_place.hpp>

#include "src/storage/file/batch_reader.hpp"
#include "src/support/catching.hpp"

namespace rowpool::storage {
namespace {

using namespace detail;
using io::detail::model_places;

class model_file final : public record_source {
 public:
  model_file(file opened, std::function<status()> check)
      : file_(std::make_shared<const file>(std::move(opened))), check_unchanged_(std::move(check)) {
    // Otherwise the kernel may read the neighbours of a row too.
    ::posix_fadvise(file_->descriptor(), 0, 0, POSIX_FADV_RANDOM);
  }

  [[nodiscard]] result<cached_file::handle> open(bool /*is_first*/) const override { return file_; }
  [[nodiscard]] std::int64_t stored_bytes(std::int64_t record_bytes) const override {
    return record_bytes;
  }
  status extract(const std::byte* from, std::int64_t /*offset*/, std::int64_t /*id*/,
                 std::span<std::byte> record) const override {
    std::memcpy(record.data(), from, record.size());
    return {};
  }

  status check_unchanged() const { return about(check_unchanged_(), file_->path().string()); }

 private:
  cached_file::handle file_;
  std::function<status()> check_unchanged_;
};

class in_place_store final : public read_only<row_store> {
 public:
  in_place_store(const storage::schema& tables, std::vector<model_places::table> places,
                 std::deque<model_file> files, bool io_uring)
      : read_only(tables),
        places_(std::move(places)),
        files_(std::move(files)),
        reader_(std::ranges::max(tables.tables, {}, &table_spec::record_bytes).record_bytes(),
                io_uring) {}

  [[nodiscard]] commit_info last_commit() const override { return {}; }

 private:
  status read(std::span<const rows_to_read> batches) const override {
    std::vector<wanted_record> wanted;
    std::vector<bool> is_read(files_.size());
    for (const rows_to_read& batch : batches) {
      const model_places::table& table = places_.data()[batch.table];
      const std::size_t bytes = to_size(spec_of(schema(), batch.table).record_bytes());
      std::ranges::fill(batch.found, 1);
      for (std::size_t i = 0; i < batch.ids.size(); ++i) {
        const std::int64_t id = batch.ids[i];
        const model_places::part& part = *std::prev(
            std::ranges::upper_bound(table.parts, id, {}, &model_places::part::first_row));
        const std::span record = batch.records.subspan(i * bytes, bytes);
        // Any padding.
        std::ranges::fill(record.last(4), std::byte{0});
        for (const model_places::array& each : part.arrays) {
          if (each.bytes > 0) {
            is_read[each.file] = true;
            wanted.push_back({&files_[each.file], each.first + (id - part.first_row) * each.stride,
                              id, record.subspan(to_size(each.offset), to_size(each.bytes))});
          }
        }
      }
    }
    status outcome = reader_.read(wanted);
    for (std::size_t f = 0; f < files_.size(); ++f) {
      ROWPOOL_TRY(is_read[f] ? files_[f].check_unchanged() : status{});
    }
    return outcome;
  }

  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const override {
    std::vector<std::int64_t> all(to_size(places_.data()[table].rows));
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  std::vector<model_places::table> places_;
  std::deque<model_file> files_;
  mutable batch_reader reader_;
};

}  // namespace

result<std::shared_ptr<row_store>> open_in_place(const std::filesystem::path& path,
                                                 const in_place_options& options) {
  return catching([&]() -> result<std::shared_ptr<row_store>> {
    result<model_places> found = io::detail::find_places(path, options.tables);
    ROWPOOL_TRY(found.status());
    schema tables;
    for (const model_places::table& each : found->tables) {
      tables.tables.push_back({each.name, each.rows, each.width, each.layout});
    }
    ROWPOOL_TRY(about(check_schema(tables), path.string()));
    std::deque<model_file> files;
    for (model_places::file& each : found->files) {
      result<file> own = file::duplicate(each.path, each.descriptor, options.direct_io);
      ROWPOOL_TRY(own.status());
      files.emplace_back(std::move(*own), std::move(each.check_unchanged));
    }
    return std::shared_ptr<row_store>(std::make_shared<in_place_store>(
        tables, std::move(found->tables), std::move(files), options.direct_io && options.io_uring));
  });
}

}  // namespace rowpool::storage
