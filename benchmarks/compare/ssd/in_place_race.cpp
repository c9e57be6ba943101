// Cold random rows of a checkpoint where it lies, against page faults on its mapping and against
// fio.

#include <fcntl.h>

#include <cstring>

#include <sys/mman.h>

#include <rowpool/io.hpp>
#include <rowpool/storage.hpp>

#include "benchmarks/common/row_batch.hpp"
#include "benchmarks/common/scratch_folder.hpp"
#include "benchmarks/compare/ssd/fio.hpp"
#include "benchmarks/compare/ssd/race.hpp"
#include "src/support/files.hpp"

namespace rowpool::bench {
namespace {

void drop_from_page_cache(const std::filesystem::path& path) {
  ::posix_fadvise(detail::open_path(path, O_RDONLY).number(), 0, 0, POSIX_FADV_DONTNEED);
}

/// Copies rows out of a mapping. Told that they are random, the kernel reads only their pages.
class mapped_rows final : public storage::row_reader {
 public:
  mapped_rows(const storage::schema& tables, const std::filesystem::path& path,
              cpu::thread_pool& threads)
      : row_reader(tables),
        file_(io::tensor_file::map(path).value()),
        rows_(io::view_table(file_, tables.tables[0].name).value()),
        threads_(threads) {
    const std::byte* page = rows_.data - reinterpret_cast<std::uintptr_t>(rows_.data) %
                                             detail::to_size(::getpagesize());
    ::madvise(const_cast<std::byte*>(page), detail::to_size(rows_.row(rows_.rows) - page),
              MADV_RANDOM);
  }

  [[nodiscard]] storage::commit_info last_commit() const override { return {}; }

 private:
  status read(std::span<const storage::rows_to_read> batches) const override {
    const storage::rows_to_read& batch = batches[0];
    const std::size_t bytes = detail::to_size(rows_.row_stride);
    const auto copy = [&](int task) {
      for (std::size_t i = detail::to_size(task); i < batch.ids.size();
           i += detail::to_size(threads_.concurrency())) {
        std::memcpy(&batch.records[i * bytes], rows_.row(batch.ids[i]), bytes);
        batch.found[i] = 1;
      }
    };
    threads_.run(threads_.concurrency(), cpu::task_ref(&copy));
    return {};
  }

  [[nodiscard]] result<std::vector<std::int64_t>> list(int /*table*/) const override {
    return detail::invalid("the race lists no ids");
  }

  io::tensor_file file_;
  table_view rows_;
  cpu::thread_pool& threads_;
};

}  // namespace

std::vector<race_case> race_in_place(const race_rules& rules) {
  constexpr int rounds = 7;
  const scratch_folder folder(rules.folder);
  const std::filesystem::path path = folder.path() / "model.safetensors";
  storage::snapshot(storage::make_memory_store(rules.schema()).value()->snapshot().value())
      .save(path)
      .throw_if_error();
  const auto direct = storage::open_in_place(path).value();
  const auto buffered = storage::open_in_place(path, {.direct_io = false}).value();
  cpu::thread_pool one(1);
  cpu::thread_pool many(32);

  const id_sampler sample(rules.rows, 0);
  random_stream random(1, 3);
  row_batch batch(rules.schema());
  std::array<std::vector<double>, 5> seconds;
  const auto time = [&](std::size_t who, const storage::row_reader& from) {
    drop_from_page_cache(path);
    batch.draw(rules.batch, sample, random);
    seconds[who].push_back(batch.read(from));
    if (!batch.is_right()) {
      throw error(errc::bad_file, "the wrong rows were read");
    }
  };
  for (int round = 0; round < rounds; ++round) {
    seconds[4].push_back(static_cast<double>(rules.batch) /
                         fio_reads_per_second(folder.path(), ".safetensors"));
    for (int turn = 0; turn < 5; ++turn) {
      time(0, *direct);
    }
    time(1, mapped_rows(rules.schema(), path, one));
    time(2, *buffered);
    time(3, mapped_rows(rules.schema(), path, many));
  }
  return {
      {"in-place", "direct, 1 thread each", rules.batch, median(seconds[0]), median(seconds[1])},
      {"in-place-fio", "4 KiB, 128 at once", rules.batch, median(seconds[0]), median(seconds[4])},
      {"in-place-buffered", "32 threads each", rules.batch, median(seconds[2]),
       median(seconds[3])}};
}

}  // namespace rowpool::bench
