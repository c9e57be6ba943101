#pragma once

// What the library keeps for every store, a user's own too.

#include <atomic>

#include <rowpool/storage/detail/manifest.hpp>
#include <rowpool/storage/row_store.hpp>

namespace rowpool::storage::detail {

struct store_state {
  /// Refuses a store that holds uncommitted changes of other tiered tables than `caller`'s.
  status check_free_for(const store_lease* caller) const {
    if (has_stray_rows) {
      return rowpool::detail::invalid(
          "the store holds uncommitted rows of tiered tables that are gone, and cannot roll them "
          "back; open it again");
    }
    const store_lease* found = writer;
    return found == nullptr || found == caller
               ? status{}
               : rowpool::detail::invalid(
                     "other tiered tables have uncommitted changes in the store; commit those "
                     "tables, or destroy them");
  }

  /// Counts a change, which may have been made in part even if it failed.
  status counted(status outcome) {
    ++version;
    return outcome;
  }

  commit_notes notes;  ///< Once the store is open, only `writer` changes them.
  std::atomic<const store_lease*> writer = nullptr;
  std::atomic<bool> has_stray_rows = false;
  std::atomic<std::int64_t> version = 0;  ///< Grows whenever cached rows may have become stale.
};

struct store_access {
  static const commit_notes& notes_of(const row_store& store) { return store.state_->notes; }

  /// For the library's own stores, whose notes last as long as their rows.
  static void keep_notes(row_store& store, const manifest& last) {
    store.state_->notes = last.notes;
    store.identity_ = last.identity;
  }

  static void keep_notes(row_store& store, const row_store& like) {
    store.state_->notes = like.state_->notes;
    store.identity_ = like.identity_;
  }

  static const std::optional<std::uint64_t>& identity_of(const row_reader& store) {
    return store.identity_;
  }

  /// With no checks, and nothing for unseen rows.
  static status read(const row_reader& store, const rows_to_read& batch) {
    return store.read({&batch, 1});
  }
  static status read(const row_reader& store, std::span<const rows_to_read> batches) {
    return store.read(batches);
  }
  static result<std::vector<std::int64_t>> list(const row_reader& store, int table) {
    return store.list(table);
  }

  /// The commit that a read-only store of the library's is at. Null for any other store.
  static std::shared_ptr<const row_reader> commit_of(row_store& store) {
    return store.is_read_only() && store.identity_ ? store.freeze({}).value() : nullptr;
  }

  /// Gives a manifest the origins and the notes as they are now.
  static void stamp(const row_store& store, manifest& next) {
    next.schema = store.schema();
    next.notes = notes_of(store);
  }

  /// Nothing may be reading the store. The origin lasts from the next commit on.
  static void set_origin(row_store& store, int table, const std::optional<table_origin>& origin) {
    store.schema_.tables.data()[table].origin = origin;
    if (const auto commit = commit_of(store)) {
      const_cast<row_reader&>(*commit).schema_.tables.data()[table].origin = origin;
    }
    ++store.state_->version;
  }
};

}  // namespace rowpool::storage::detail
