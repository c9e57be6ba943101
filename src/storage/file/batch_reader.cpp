#include "src/storage/file/batch_reader.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <numeric>

#if defined(ROWPOOL_HAS_LIBURING)
#include <liburing.h>
#endif

namespace rowpool::storage::detail {

/// One read.
struct extent {
  const file* source;
  std::span<const wanted_record> records;
  std::int64_t offset;
  std::int64_t bytes;
  std::int64_t needed;  ///< The file may end after so many.

  status unpack(const std::byte* buffer) const {
    for (const wanted_record& each : records) {
      ROWPOOL_TRY(
          each.in->extract(buffer + (each.offset - offset), each.offset, each.id, each.record));
    }
    return {};
  }

  status read_now(std::byte* buffer) const {
    const result<std::size_t> got = source->read_some({buffer, to_size(bytes)}, offset);
    ROWPOOL_TRY(got.status());
    return *got >= to_size(needed) ? unpack(buffer) : source->ends_before(offset + needed);
  }
};

namespace {

/// Records are read together while they are this close, and fit in a buffer.
constexpr std::int64_t widest_gap = block_bytes;
constexpr std::int64_t least_buffer_bytes = 4 * block_bytes;
constexpr int reading_threads = 32;

/// Adds the reads for some records of one file, which are in order.
void merge(const file& source, std::span<const wanted_record> records, std::int64_t buffer_bytes,
           std::vector<extent>& reads) {
  for (const wanted_record& each : records) {
    // Devices that take smaller direct reads still serve whole blocks faster.
    const std::int64_t alignment = source.is_direct() ? block_bytes : 1;
    const std::int64_t start = each.offset / alignment * alignment;
    const std::int64_t stop = each.offset + each.in->stored_bytes(std::ssize(each.record));
    const std::int64_t end = round_up(stop, alignment);
    extent* last = reads.empty() ? nullptr : &reads.back();
    if (last != nullptr && last->source == &source &&
        start <= last->offset + last->bytes + widest_gap && end - last->offset <= buffer_bytes) {
      last->records = {last->records.data(), last->records.size() + 1};
      last->bytes = std::max(last->bytes, end - last->offset);
      last->needed = std::max(last->needed, stop - last->offset);
    } else {
      reads.push_back({&source, {&each, 1}, start, end - start, stop - start});
    }
  }
}

status read_on_threads(cpu::thread_pool& threads, std::span<const extent> reads,
                       std::int64_t buffer_bytes) {
  const int tasks =
      static_cast<int>(std::min<std::int64_t>(threads.concurrency(), std::ssize(reads)));
  const blocks buffers(tasks * buffer_bytes);
  std::vector<status> outcomes(to_size(tasks));
  std::atomic<std::size_t> next = 0;
  const auto work = [&](int task) {
    status& own = outcomes[to_size(task)];
    for (std::size_t i = next++; i < reads.size() && own.ok(); i = next++) {
      own = reads[i].read_now(buffers.at(task * buffer_bytes));
    }
  };
  threads.run(tasks, cpu::task_ref(&work));
  const auto failure = std::ranges::find_if_not(outcomes, &status::ok);
  return failure != outcomes.end() ? *failure : status{};
}

}  // namespace

#if defined(ROWPOOL_HAS_LIBURING)

class batch_reader::ring {
 public:
  explicit ring(std::int64_t buffer_bytes)
      : depth_(
            static_cast<unsigned>(std::clamp<std::int64_t>(most_bytes / buffer_bytes, 2, deepest))),
        buffer_bytes_(buffer_bytes),
        buffers_(std::make_unique<blocks>(depth_ * buffer_bytes)),
        works_(io_uring_queue_init(depth_, &queue_, cooperative) == 0 ||
               io_uring_queue_init(depth_, &queue_, 0) == 0) {
    // Spares pinning the pages for each read, if the limit on locked memory allows it.
    const iovec all{buffers_->at(0), to_size(buffers_->size())};
    registered_ = works_ && io_uring_register_buffers(&queue_, &all, 1) == 0;
  }
  ring(const ring&) = delete;
  ring& operator=(const ring&) = delete;
  ~ring() { close(); }

  [[nodiscard]] bool works() const { return works_; }

  status read(std::span<const extent> reads) {
    std::vector<const extent*> in_buffer(depth_);
    std::vector<unsigned> idle(depth_);
    std::iota(idle.begin(), idle.end(), 0U);
    status outcome;
    while (idle.size() < depth_ || !reads.empty()) {
      for (unsigned added = 0; added < burst && !idle.empty() && !reads.empty(); ++added) {
        in_buffer[idle.back()] = reads.data();
        queue(reads[0], idle.back());
        idle.pop_back();
        reads = reads.subspan(1);
      }
      const int sent = io_uring_submit_and_wait(&queue_, idle.empty() || reads.empty() ? 1 : 0);
      if (sent < 0 && sent != -EINTR && sent != -EAGAIN && sent != -EBUSY) {
        // The kernel may yet write to the buffers, so they are never freed.
        std::ignore = buffers_.release();
        close();
        return cannot("read", in_buffer.back()->source->path(), -sent);
      }
      for (io_uring_cqe* done = nullptr; io_uring_peek_cqe(&queue_, &done) == 0;) {
        const auto number = static_cast<unsigned>(done->user_data);
        const extent& each = *in_buffer[number];
        if (outcome.ok()) {
          // A plain read finishes a short one, or explains a failed one.
          outcome = done->res >= each.needed ? each.unpack(buffer(number))
                                             : each.read_now(buffer(number));
        }
        io_uring_cqe_seen(&queue_, done);
        idle.push_back(number);
      }
      reads = outcome.ok() ? reads : reads.first(0);
    }
    return outcome;
  }

 private:
  /// IORING_SETUP_COOP_TASKRUN, from Linux 5.19: a completion does not interrupt the reader.
  static constexpr unsigned cooperative = 1U << 8;
  static constexpr std::int64_t deepest = 128;
  static constexpr std::int64_t most_bytes = std::int64_t{4} << 20;
  /// The device starts on these while the next are prepared.
  static constexpr unsigned burst = 32;

  [[nodiscard]] std::byte* buffer(unsigned number) const {
    return buffers_->at(number * buffer_bytes_);
  }

  void queue(const extent& each, unsigned number) {
    io_uring_sqe* request = io_uring_get_sqe(&queue_);
    io_uring_prep_read_fixed(request, each.source->descriptor(), buffer(number),
                             static_cast<unsigned>(each.bytes),
                             static_cast<std::uint64_t>(each.offset), 0);
    request->opcode = registered_ ? IORING_OP_READ_FIXED : IORING_OP_READ;
    request->user_data = number;
  }

  void close() {
    if (std::exchange(works_, false)) {
      io_uring_queue_exit(&queue_);
    }
  }

  unsigned depth_;
  std::int64_t buffer_bytes_;
  std::unique_ptr<blocks> buffers_;
  io_uring queue_{};
  bool works_;
  bool registered_ = false;
};

#else

class batch_reader::ring {
 public:
  explicit ring(std::int64_t /*buffer_bytes*/) {}
  static bool works() { return false; }
  static status read(std::span<const extent> /*reads*/) {
    return fail(errc::unsupported, "this build has no liburing");
  }
};

#endif

/// A ring is memory that the kernel shares with a process, so a child of `fork` needs its own.
struct batch_reader::queues {
  std::mutex mutex;
  std::vector<std::unique_ptr<ring>> idle_rings;
  std::unique_ptr<cpu::thread_pool> threads;
};

batch_reader::batch_reader(std::int64_t largest_entry, bool tries_io_uring)
    : buffer_bytes_(
          std::max(least_buffer_bytes, round_up(largest_entry, block_bytes) + block_bytes)) {
  if (std::unique_ptr<ring> first = tries_io_uring ? take_ring() : nullptr) {
    queues_.get().idle_rings.push_back(std::move(first));
    uses_io_uring_ = true;
  }
}

batch_reader::~batch_reader() = default;

/// Null if the system refuses another.
std::unique_ptr<batch_reader::ring> batch_reader::take_ring() {
  queues& own = queues_.get();
  const std::lock_guard lock(own.mutex);
  if (own.idle_rings.empty()) {
    auto made = std::make_unique<ring>(buffer_bytes_);
    return made->works() ? std::move(made) : nullptr;
  }
  std::unique_ptr<ring> taken = std::move(own.idle_rings.back());
  own.idle_rings.pop_back();
  return taken;
}

cpu::thread_pool& batch_reader::threads() {
  queues& own = queues_.get();
  const std::lock_guard lock(own.mutex);
  if (!own.threads) {
    own.threads = std::make_unique<cpu::thread_pool>(reading_threads);
  }
  return *own.threads;
}

status batch_reader::read_extents(std::span<const extent> reads) {
  std::unique_ptr<ring> taken =
      uses_io_uring_ && reads[0].source->is_direct() ? take_ring() : nullptr;
  if (!taken) {
    return read_on_threads(threads(), reads, buffer_bytes_);
  }
  status outcome = taken->read(reads);
  queues& own = queues_.get();
  if (const std::lock_guard lock(own.mutex); taken->works()) {
    own.idle_rings.push_back(std::move(taken));
  }
  return outcome;
}

/// Each round reads from as many files as may be open at once.
status batch_reader::read(std::span<wanted_record> records) {
  std::ranges::sort(records, {}, [](const wanted_record& each) {
    return std::pair(reinterpret_cast<std::uintptr_t>(each.in), each.offset);
  });
  std::vector<extent> reads;
  reads.reserve(records.size());
  for (; !records.empty(); reads.clear()) {
    std::vector<cached_file::handle> sources;
    while (!records.empty()) {
      const record_source* next = records[0].in;
      const auto source = next->open(sources.empty());
      ROWPOOL_TRY(source.status());
      if (!*source) {
        break;
      }
      const auto end = std::ranges::partition_point(
          records, [&](const wanted_record& each) { return each.in == next; });
      merge(*sources.emplace_back(*source), {records.begin(), end}, buffer_bytes_, reads);
      records = {end, records.end()};
    }
    ROWPOOL_TRY(read_extents(reads));
  }
  return {};
}

}  // namespace rowpool::storage::detail
