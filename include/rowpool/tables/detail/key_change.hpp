#pragma once

// Erasures and inserts, worked out beside an index that lookups may be reading. Most change a few
// buckets. Where the index would leave 16 to 24 bytes a key, they go into a new one.

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <rowpool/tables/detail/bucket_copies.hpp>
#include <rowpool/tables/detail/key_directory.hpp>

namespace rowpool::detail {

class key_change {
 public:
  /// The directory stays as it is until `commit`.
  explicit key_change(key_directory& target)
      : target_(&target),
        buckets_(target.buckets),
        end_row_(target.end_row),
        free_rows_(target.free_rows.size()) {}

  /// Comes first. It passes over absent ids, and refuses the one whose row unknown ids read.
  status erase(const index_span& ids, const row_remap& rule) {
    std::int64_t kept = -1;
    map().buckets().for_each_of(ids, [&](std::int64_t i, std::int64_t id) {
      const auto [row, place] = find(id);
      if (rule.unknown == unknown_id::default_row && row == rule.default_row) {
        kept = i;
      } else if (row != pruned) {
        const key_bucket<std::int64_t> own = copies_.open(map(), place);
        own.erase(own.slot_of(id));
        freed_.push_back(static_cast<std::uint32_t>(row));
        erased_.push_back(id);
      }
    });
    return kept < 0 ? status()
                    : invalid("erased[", kept, "] is ", ids[kept], ", whose row unknown ids read");
  }

  /// The row of each id. An absent one gets a row if `inserts`, and else is `pruned`.
  result<std::vector<std::int64_t>> place(const index_span& ids, bool inserts) {
    std::vector<std::int64_t> rows(to_size(ids.size()));
    map().buckets().for_each_of(
        ids, [&](std::int64_t i, std::int64_t id) { rows.data()[i] = find(id).row; });
    key_map fresh;
    for (std::int64_t i = 0; inserts && i < ids.size(); ++i) {
      std::int64_t& row = rows.data()[i];
      if (row = row == pruned ? fresh.find(ids[i]) : row; row == pruned) {
        row = take_row();
        ROWPOOL_TRY(end_row_ < key_buckets::most_keys
                        ? fresh.assign(ids[i], row)
                        : invalid("it would have ", end_row_, " rows; expected fewer"));
        added_ids_.push_back(ids[i]);
        added_rows_.push_back(row);
      }
    }
    return rows;
  }

  /// Comes last. It is all that may fail.
  status finish(const device& on) {
    const std::int64_t keys = final_keys();
    const std::int64_t erasures = target_->erasures + std::ssize(erased_);
    is_rebuilt_ = map().is_too_small_for(keys) || map().bytes() > 24 * keys + key_bucket<>::bytes ||
                  erasures > keys / 2 + 64;
    if (const std::size_t needed = free_rows_ + freed_.size();
        needed > target_->free_rows.capacity()) {
      target_->free_rows.reserve(2 * needed);
    }
    if (is_rebuilt_) {
      return rebuild(on, keys);
    }
    map().buckets().for_each_of(added_ids_, [&](std::int64_t i, std::int64_t id) {
      bucket_patch patch = copies_.patch();
      map().buckets(&patch).add(id, added_rows_.data()[i], [&](std::uint32_t place) {
        const key_bucket<std::int64_t> opened = copies_.open(map(), place);
        patch = copies_.patch();
        return opened;
      });
    });
    return {};
  }

  [[nodiscard]] std::int64_t end_row() const { return end_row_; }
  [[nodiscard]] const std::vector<std::int64_t>& added_ids() const { return added_ids_; }
  [[nodiscard]] const std::vector<std::int64_t>& added_rows() const { return added_rows_; }
  [[nodiscard]] const std::vector<std::int64_t>& erased_ids() const { return erased_; }

  /// The buckets from now on, into whose `on_device` the caller writes `copies`.
  [[nodiscard]] const shared_buckets& buckets() const { return buckets_; }
  [[nodiscard]] bucket_copies& copies() { return copies_; }
  [[nodiscard]] const bucket_copies& copies() const { return copies_; }

  status commit() {
    key_directory& to = *target_;
    to.keys = final_keys();
    to.erasures = is_rebuilt_ ? 0 : to.erasures + std::ssize(erased_);
    to.end_row = end_row_;
    to.buckets = buckets_;
    to.free_rows.resize(free_rows_);
    to.free_rows.insert(to.free_rows.end(), freed_.begin(), freed_.end());
    return buckets_.on_device == map().memory()
               ? status{}
               : copies_.write_now(device_for<cpu::executor>(), map().memory().get());
  }

 private:
  [[nodiscard]] const key_map& map() const { return buckets_.on_host; }
  [[nodiscard]] std::int64_t final_keys() const {
    return target_->keys - std::ssize(erased_) + std::ssize(added_ids_);
  }

  [[nodiscard]] key_buckets::finding find(std::int64_t id) const {
    const bucket_patch patch = copies_.patch();
    return map().buckets(erased_.empty() ? nullptr : &patch).find(id);
  }

  std::int64_t take_row() {
    if (freed_.empty()) {
      return free_rows_ > 0 ? std::int64_t{target_->free_rows[--free_rows_]} : end_row_++;
    }
    const std::int64_t row = freed_.back();
    freed_.pop_back();
    return row;
  }

  status rebuild(const device& on, std::int64_t keys) {
    result<key_map> made = key_map::with_room_for(keys);
    ROWPOOL_TRY(made.status());
    const bucket_patch patch = copies_.patch();
    made->add_all(map().buckets(&patch));
    made->buckets().for_each_of(
        added_ids_, [&](std::int64_t i, std::int64_t id) { made->add(id, added_rows_.data()[i]); });
    const result<shared_buckets> shared = shared_buckets::share(on, *made);
    ROWPOOL_TRY(shared.status());
    buckets_ = *shared;
    copies_ = {};
    return {};
  }

  key_directory* target_;
  shared_buckets buckets_;
  bucket_copies copies_;
  bool is_rebuilt_ = false;
  std::int64_t end_row_;
  std::size_t free_rows_;  ///< How many of the directory's are left.
  std::vector<std::uint32_t> freed_;
  std::vector<std::int64_t> erased_;
  std::vector<std::int64_t> added_ids_;
  std::vector<std::int64_t> added_rows_;
};

}  // namespace rowpool::detail
