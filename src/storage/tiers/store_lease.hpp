#pragma once

#include <mutex>

#include <rowpool/storage/detail/store_access.hpp>

namespace rowpool::storage::detail {

/// How tiered tables use their store. Between commits it has only some of their changes, so from
/// their first change to their commit nobody else may use it, and if they go first it is rolled
/// back.
class store_lease {
 public:
  explicit store_lease(std::shared_ptr<row_store> store)
      : store_(std::move(store)), seen_(state().version.load()) {}
  store_lease(const store_lease&) = delete;
  store_lease& operator=(const store_lease&) = delete;
  ~store_lease() { end(); }

  [[nodiscard]] const row_store& store() const { return *store_; }

  [[nodiscard]] std::shared_ptr<const row_reader> read_only_commit() const {
    return store_access::commit_of(*store_);
  }

  [[nodiscard]] bool has_changes() const { return state().writer == this; }
  status check_free() const { return state().check_free_for(this); }
  /// Whether anyone else has changed the store since the last call.
  bool changed_by_others();

  /// Comes before any change to the tables, be it only in their cache.
  status begin_changes();
  /// Undoes `begin_changes`, if no change followed.
  void cancel_changes() { state().writer = nullptr; }
  status put(const rows_to_write& batch);
  status erase(int table, std::span<const std::int64_t> ids);
  /// How often a table's counts have been decayed.
  [[nodiscard]] std::int64_t decays(int table) const;
  void set_decays(int table, std::int64_t count);

  status commit(const training_step& step);
  result<std::shared_ptr<const row_reader>> snapshot(const training_step& step);

  /// Rolls back any uncommitted changes, and refuses all later ones.
  void end() noexcept;

 private:
  [[nodiscard]] store_state& state() const { return *store_->state_; }
  template <class Body>
  status change(const Body& body);
  template <class Body>
  status finish(const Body& commit);

  std::shared_ptr<row_store> store_;
  std::atomic<std::int64_t> seen_;

  std::mutex mutex_;
  commit_notes saved_notes_;
  bool has_written_ = false;
  bool has_failed_commit_ = false;
  bool ended_ = false;
};

}  // namespace rowpool::storage::detail
