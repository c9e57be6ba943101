#include "src/storage/tiers/store_lease.hpp"

#include <rowpool/storage/detail/checks.hpp>

#include "src/support/catching.hpp"

namespace rowpool::storage::detail {
namespace {

status lease_ended() { return fail(errc::io_error, "the tiered tables have stopped"); }

}  // namespace

bool store_lease::changed_by_others() {
  const std::int64_t now = state().version;
  return seen_.exchange(now) != now;
}

status store_lease::begin_changes() {
  if (has_changes()) {
    return {};
  }
  const std::lock_guard lock(mutex_);
  ROWPOOL_TRY(ended_ ? lease_ended() : check_free());
  if (const store_lease* nobody = nullptr; !state().writer.compare_exchange_strong(nobody, this)) {
    return check_free();
  }
  status saved = catching([&] {
    saved_notes_ = state().notes;
    return store_->set_savepoint();
  });
  state().writer = saved ? this : nullptr;
  return saved;
}

template <class Body>
status store_lease::change(const Body& body) {
  const std::lock_guard lock(mutex_);
  ROWPOOL_TRY(ended_ ? lease_ended() : status{});
  has_written_ = true;
  return body();
}

status store_lease::put(const rows_to_write& batch) {
  return change([&] { return store_->write(batch); });
}

status store_lease::erase(int table, std::span<const std::int64_t> ids) {
  return ids.empty() ? status{} : change([&] { return store_->remove(table, ids); });
}

std::int64_t store_lease::decays(int table) const {
  if (const std::vector<std::int64_t>& all = state().notes.decays; table < std::ssize(all)) {
    return all[to_size(table)];
  }
  // A store that forgets the count must not start from the same one each time that it is opened.
  return store_access::identity_of(*store_) ? 0 : store_->last_commit().number;
}

void store_lease::set_decays(int table, std::int64_t count) {
  std::vector<std::int64_t>& all = state().notes.decays;
  while (table >= std::ssize(all)) {
    all.push_back(decays(static_cast<int>(all.size())));
  }
  all[to_size(table)] = count;
}

template <class Body>
status store_lease::finish(const Body& commit) {
  const std::lock_guard lock(mutex_);
  ROWPOOL_TRY(ended_ ? lease_ended() : check_free());
  // A commit that fails may stop the store, which a rollback starts again.
  has_failed_commit_ = true;
  ROWPOOL_TRY(commit());
  has_failed_commit_ = false;
  if (std::exchange(has_written_, false)) {
    seen_ = ++state().version;
  }
  const store_lease* own = this;
  state().writer.compare_exchange_strong(own, nullptr);
  return {};
}

status store_lease::commit(const training_step& step) {
  ROWPOOL_TRY(check_writable(*store_));
  return finish([&] { return store_->persist(step); });
}

result<std::shared_ptr<const row_reader>> store_lease::snapshot(const training_step& step) {
  if (store_->is_read_only()) {
    return store_->freeze(step);
  }
  std::shared_ptr<const row_reader> rows;
  ROWPOOL_TRY(finish([&] {
    const auto frozen = store_->freeze(step);
    rows = frozen ? *frozen : nullptr;
    return frozen.status();
  }));
  return rows;
}

void store_lease::end() noexcept {
  const std::lock_guard lock(mutex_);
  if (std::exchange(ended_, true) || state().writer != this) {
    return;
  }
  if (has_written_ || has_failed_commit_) {
    const status undone = state().counted(catching([&] { return store_->roll_back(); }));
    state().has_stray_rows = has_written_ && !undone;
  }
  state().notes = std::move(saved_notes_);
  state().writer = nullptr;
}

}  // namespace rowpool::storage::detail
