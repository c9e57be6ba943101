#pragma once

#include <list>
#include <memory>

#include "src/support/disk/disk.hpp"

namespace rowpool::detail {

/// How many files the process's stores may keep open: a quarter of its limit.
ROWPOOL_API std::size_t open_file_budget();

/// A file that is opened for reading when it is needed, and closed when others need its descriptor.
/// Any number of threads may use one.
class ROWPOOL_API cached_file {
 public:
  using handle = std::shared_ptr<const file>;

  cached_file(std::shared_ptr<const directory> folder, std::string name, bool direct)
      : folder_(std::move(folder)), name_(std::move(name)), direct_(direct) {}
  cached_file(const cached_file&) = delete;
  cached_file& operator=(const cached_file&) = delete;
  ~cached_file() { close(); }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] fs::path path() const { return folder_->path() / name_; }

  /// The file stays open while the handle lives.
  [[nodiscard]] result<handle> open() const { return acquire(true); }
  /// As `open`, but null if the budget is all in use.
  [[nodiscard]] result<handle> open_within_budget() const { return acquire(false); }

  /// The next `open` finds whichever file has the name by then.
  void close() const;

 private:
  [[nodiscard]] result<handle> acquire(bool may_exceed_budget) const;

  std::shared_ptr<const directory> folder_;
  std::string name_;
  bool direct_;
  mutable handle open_;
  mutable std::list<const cached_file*>::iterator place_;  ///< Among the open files, if it is one.
};

}  // namespace rowpool::detail
