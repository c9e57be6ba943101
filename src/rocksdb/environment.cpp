#include "src/rocksdb/environment.hpp"

#include <fcntl.h>

#include <future>

#include <rocksdb/file_system.h>
#include <rocksdb/system_clock.h>

#include <rowpool/storage/detail/checks.hpp>

#include "src/support/disk/cached_file.hpp"

namespace rowpool::storage::detail::rocks {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;

// The analyzer loses track of the message that an `IOStatus` owns.
// NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks)

/// It is never marked as retryable, so that RocksDB does not go on after a failed write or sync.
IOStatus for_rocksdb(const status& outcome) {
  return outcome ? IOStatus::OK() : IOStatus::IOError(std::string(outcome.message()));
}

/// Reads by `pread` alone: a child of `fork` would share an io_uring with its parent.
class data_reader final : public rocksdb::FSRandomAccessFile {
 public:
  data_reader(std::shared_ptr<const directory> folder, std::string name, bool direct)
      : file_(std::move(folder), std::move(name), direct), direct_(direct) {}

  IOStatus Read(std::uint64_t offset, std::size_t bytes, const IOOptions& /*options*/, Slice* found,
                char* scratch, IODebugContext* /*debug*/) const override {
    const result<cached_file::handle> opened = file_.open();
    const result<std::size_t> got =
        opened ? (*opened)->read_some(std::as_writable_bytes(std::span(scratch, bytes)),
                                      static_cast<std::int64_t>(offset))
               : opened.status();
    *found = got ? Slice(scratch, *got) : Slice();
    return for_rocksdb(got.status());
  }

  [[nodiscard]] bool use_direct_io() const override { return direct_; }

 private:
  cached_file file_;
  bool direct_;
};

class data_writer final : public rocksdb::FSWritableFile {
 public:
  data_writer(file opened, disk& drive) : file_(std::move(opened)), disk_(drive) {}

  using FSWritableFile::Append;
  using FSWritableFile::PositionedAppend;

  IOStatus Append(const Slice& data, const IOOptions& options, IODebugContext* debug) override {
    return PositionedAppend(data, size_, options, debug);
  }
  IOStatus PositionedAppend(const Slice& data, std::uint64_t offset, const IOOptions& /*options*/,
                            IODebugContext* /*debug*/) override {
    size_ = offset + data.size();
    return for_rocksdb(disk_.write(file_, std::as_bytes(std::span(data.data(), data.size())),
                                   static_cast<std::int64_t>(offset)));
  }
  IOStatus Truncate(std::uint64_t size, const IOOptions& /*options*/,
                    IODebugContext* /*debug*/) override {
    size_ = size;
    return for_rocksdb(disk_.truncate(file_, static_cast<std::int64_t>(size)));
  }
  IOStatus Flush(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return IOStatus::OK();
  }
  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return for_rocksdb(disk_.sync(file_));
  }
  IOStatus Close(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    file_.close();
    return IOStatus::OK();
  }
  std::uint64_t GetFileSize(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return size_;
  }
  [[nodiscard]] bool use_direct_io() const override { return file_.is_direct(); }

 private:
  file file_;
  disk& disk_;
  std::uint64_t size_ = 0;
};

/// Sends data files to the folder, and all others to the file system that it wraps.
class split_files final : public rocksdb::FileSystemWrapper {
 public:
  split_files(const std::shared_ptr<FileSystem>& memory, std::shared_ptr<const directory> folder,
              locked_folder* writer)
      : FileSystemWrapper(memory), folder_(std::move(folder)), writer_(writer) {}

  [[nodiscard]] const char* Name() const override { return "rowpool"; }

  /// The file system in memory cannot read a manifest if it is asked to map it.
  IOStatus NewSequentialFile(const std::string& path, const FileOptions& /*options*/,
                             std::unique_ptr<rocksdb::FSSequentialFile>* made,
                             IODebugContext* debug) override {
    return target()->NewSequentialFile(path, FileOptions(), made, debug);
  }

  IOStatus NewRandomAccessFile(const std::string& path, const FileOptions& options,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* made,
                               IODebugContext* debug) override {
    const std::optional<std::string> name = data_name(path);
    if (!name) {
      return target()->NewRandomAccessFile(path, options, made, debug);
    }
    if (options.use_mmap_reads) {
      return Default()->NewRandomAccessFile(folder_->lasting_path() / *name, options, made, debug);
    }
    *made = std::make_unique<data_reader>(folder_, *name, options.use_direct_reads);
    return FileExists(path, {}, debug);
  }

  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* made,
                           IODebugContext* debug) override {
    const std::optional<std::string> name = data_name(path);
    return name ? for_rocksdb(create(*name, options.use_direct_writes, *made))
                : target()->NewWritableFile(path, options, made, debug);
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& options,
                      IODebugContext* debug) override {
    const std::optional<std::string> name = data_name(path);
    return name ? for_rocksdb(writer_ != nullptr ? writer_->discard(*name) : status{})
                : target()->DeleteFile(path, options, debug);
  }

  IOStatus FileExists(const std::string& path, const IOOptions& options,
                      IODebugContext* debug) override {
    std::uint64_t size = 0;
    return data_name(path) ? GetFileSize(path, options, &size, debug)
                           : target()->FileExists(path, options, debug);
  }

  IOStatus GetFileSize(const std::string& path, const IOOptions& options, std::uint64_t* size,
                       IODebugContext* debug) override {
    const std::optional<std::string> name = data_name(path);
    if (!name) {
      return target()->GetFileSize(path, options, size, debug);
    }
    struct stat facts {};
    if (::fstatat(folder_->descriptor(), name->c_str(), &facts, 0) != 0) {
      const int error_number = errno;
      return error_number == ENOENT ? IOStatus::Corruption(path, "it is missing")
                                    : for_rocksdb(cannot("measure", path, error_number));
    }
    *size = static_cast<std::uint64_t>(facts.st_size);
    return IOStatus::OK();
  }

  IOStatus GetChildren(const std::string& path, const IOOptions& options,
                       std::vector<std::string>* children, IODebugContext* debug) override {
    IOStatus in_memory = target()->GetChildren(path, options, children, debug);
    const auto names = folder_->names();
    if (!names) {
      return for_rocksdb(names.status());
    }
    std::ranges::copy_if(*names, std::back_inserter(*children), [](const std::string& name) {
      return data_file_number(name).has_value();
    });
    return in_memory;
  }

 private:
  static std::optional<std::string> data_name(const std::string& path) {
    std::string name = path.substr(path.rfind('/') + 1);
    return data_file_number(name) ? std::optional(std::move(name)) : std::nullopt;
  }

  /// RocksDB numbers a new file above all that are there, so it never writes to a shared one.
  status create(const std::string& name, bool direct,
                std::unique_ptr<rocksdb::FSWritableFile>& made) const {
    ROWPOOL_TRY(writer_ != nullptr ? writer_->drive().create(*folder_, name)
                                   : invalid("the store is read-only"));
    result<file> opened = folder_->open_file(name, O_WRONLY, direct);
    ROWPOOL_TRY(opened.status());
    made = std::make_unique<data_writer>(std::move(*opened), writer_->drive());
    return {};
  }

  std::shared_ptr<const directory> folder_;
  locked_folder* writer_;
};

/// A background job that has failed sleeps for a second, which only delays closing the database.
class impatient_clock final : public rocksdb::SystemClockWrapper {
 public:
  impatient_clock() : SystemClockWrapper(Default()) {}

  [[nodiscard]] const char* Name() const override { return "rowpool"; }
  void SleepForMicroseconds(int count) override {
    target_->SleepForMicroseconds(std::min(count, 10'000));
  }
};

class environment final : public rocksdb::EnvWrapper {
 public:
  explicit environment(const std::shared_ptr<rocksdb::FileSystem>& files)
      : EnvWrapper(rocksdb::NewCompositeEnv(files)) {
    file_system_ = files;
    // The block cache keeps a raw pointer to the clock, and outlives this object.
    static const auto& clock = *new std::shared_ptr<rocksdb::SystemClock>(new impatient_clock);
    system_clock_ = clock;
  }

  /// The database itself limits how many jobs run at once.
  void Schedule(void (*job)(void*), void* argument, Priority /*priority*/, void* /*tag*/,
                void (* /*cancel*/)(void*)) override {
    const std::lock_guard lock(mutex_);
    jobs_.remove_if([](const std::future<void>& each) {
      return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    jobs_.push_back(std::async(std::launch::async, job, argument));
  }
  int UnSchedule(void* /*tag*/, Priority /*priority*/) override { return 0; }
  int GetBackgroundThreads(Priority priority) override { return priority == BOTTOM ? 0 : 1; }
  void IncBackgroundThreadsIfNeeded(int /*count*/, Priority /*priority*/) override {}

 private:
  std::mutex mutex_;
  std::list<std::future<void>> jobs_;
};

class silent_log final : public rocksdb::Logger {
 public:
  silent_log() : Logger(rocksdb::InfoLogLevel::HEADER_LEVEL) {}

  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

// NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)

}  // namespace

std::unique_ptr<rocksdb::Env> make_environment(std::shared_ptr<const directory> folder,
                                               locked_folder* writer) {
  const std::unique_ptr<rocksdb::Env> memory(rocksdb::NewMemEnv(rocksdb::Env::Default()));
  return std::make_unique<environment>(
      std::make_shared<split_files>(memory->GetFileSystem(), std::move(folder), writer));
}

std::shared_ptr<rocksdb::Logger> make_silent_log() { return std::make_shared<silent_log>(); }

}  // namespace rowpool::storage::detail::rocks
