#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include <rowpool/storage/detail/read_only.hpp>
#include <rowpool/storage/detail/store_access.hpp>

namespace rowpool::storage::detail {

/// A read-only `Store` that is at one `Commit` after another, each a store that never changes.
template <class Store, class Commit = Store>
class follower : public read_only<Store> {
 public:
  using commit_pointer = std::shared_ptr<Commit>;
  /// Opens the newest commit, or gives null if that is the one given.
  using opener = std::function<result<commit_pointer>(const Commit&)>;

  follower(commit_pointer first, opener open_newer)
      : read_only<Store>(first->schema()),
        open_newer_(std::move(open_newer)),
        now_(std::move(first)) {
    store_access::keep_notes(*this, *now_);
  }

  // NOLINTBEGIN(portability-template-virtual-member-function): each is instantiated.
  [[nodiscard]] commit_info last_commit() const final { return now()->last_commit(); }
  [[nodiscard]] result<std::string> descriptor() const final { return now()->descriptor(); }
  status verify() const final { return now()->verify(); }

 protected:
  [[nodiscard]] commit_pointer now() const {
    const std::lock_guard lock(mutex_);
    return now_;
  }

 private:
  status read(std::span<const rows_to_read> batches) const final {
    return store_access::read(*now(), batches);
  }
  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const final {
    return store_access::list(*now(), table);
  }
  result<std::shared_ptr<const row_reader>> freeze(const training_step& /*step*/) final {
    return std::shared_ptr<const row_reader>(now());
  }

  result<bool> advance() final {
    const std::lock_guard turn(advancing_.get());
    result<commit_pointer> next = open_newer_(*now());
    if (!next || !*next) {
      return next ? result(false) : next.status();
    }
    const schema& own = this->schema();
    ROWPOOL_TRY(check_same((*next)->schema(), own));
    for (int t = 0; t < std::ssize(own.tables); ++t) {
      const auto& origin = spec_of((*next)->schema(), t).origin;
      if (origin && origin != spec_of(own, t).origin) {
        return invalid("table '", spec_of(own, t).name,
                       "' has become another shard, with other unseen rows; open the store again");
      }
      store_access::set_origin(**next, t, spec_of(own, t).origin);
    }
    const std::lock_guard lock(mutex_);
    now_.swap(*next);
    return true;
  }
  // NOLINTEND(portability-template-virtual-member-function)

  opener open_newer_;
  per_process<std::mutex> advancing_;
  mutable fork_safe_mutex mutex_;
  commit_pointer now_;
};

}  // namespace rowpool::storage::detail
