#include "src/support/disk/cached_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>

#include <rowpool/core/detail/fork.hpp>

namespace rowpool::detail {
namespace {

struct open_files {
  fork_safe_mutex mutex;
  std::list<const cached_file*> by_use;  ///< The least recently used first.
};

/// Never destroyed, since a store may be a static object too.
open_files& all_open_files() {
  static open_files& all = *new open_files;
  return all;
}

}  // namespace

std::size_t open_file_budget() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 4, 1, 1 << 20);
}

result<cached_file::handle> cached_file::acquire(bool may_exceed_budget) const {
  auto& [mutex, by_use] = all_open_files();
  const std::lock_guard lock(mutex);
  if (open_) {
    by_use.splice(by_use.end(), by_use, place_);
    return open_;
  }

  const std::size_t budget = open_file_budget();
  for (auto other = by_use.begin(); by_use.size() >= budget && other != by_use.end();) {
    if (handle& its = (*other)->open_; its.use_count() == 1) {
      its.reset();
      other = by_use.erase(other);
    } else {
      ++other;
    }
  }
  if (by_use.size() >= budget && !may_exceed_budget) {
    return handle();
  }
  result<file> opened = folder_->open_file(name_, O_RDONLY, direct_);
  ROWPOOL_TRY(opened.status());
  auto made = std::make_shared<const file>(std::move(*opened));
  place_ = by_use.insert(by_use.end(), this);
  return open_ = std::move(made);
}

void cached_file::close() const {
  auto& [mutex, by_use] = all_open_files();
  const std::lock_guard lock(mutex);
  if (std::exchange(open_, nullptr)) {
    by_use.erase(place_);
  }
}

}  // namespace rowpool::detail
