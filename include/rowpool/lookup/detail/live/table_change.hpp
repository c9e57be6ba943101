#pragma once

// One table's part of an update, from its checks to its last write.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <rowpool/backend/detail/run_pass.hpp>
#include <rowpool/lookup/detail/live/checks.hpp>
#include <rowpool/lookup/detail/live/passes.hpp>
#include <rowpool/lookup/detail/live/patch_layout.hpp>
#include <rowpool/lookup/detail/live/state.hpp>
#include <rowpool/tables/detail/convert_job.hpp>
#include <rowpool/tables/detail/growing_rows.hpp>
#include <rowpool/tables/detail/key_change.hpp>

namespace rowpool::detail::live {

/// What a delta says of one table.
struct succession {
  std::uint64_t parent;
  std::uint64_t next;
  bool by_row;  ///< Whether its update names stored rows.
};

/// No lookup sees anything of it until its `patched` view and its `patch` are published.
class table_change {
 public:
  /// `delta` is null for any other update.
  table_change(const device& on, const row_update& given, live_table old, const succession* delta)
      : device_(&on),
        given_(&given),
        next_(std::move(old)),
        is_delta_(delta != nullptr),
        by_row_(is_delta_ && delta->by_row) {}

  [[nodiscard]] int number() const { return given_->table; }
  [[nodiscard]] bool has_keys() const { return keys_.has_value(); }

  /// Checks the update, and gives it the staging memory from `start` up to `end()`.
  status prepare(state& shared, std::int64_t start) {
    ROWPOOL_TRY(check_updatable(next_, shared.sharers.data()[number()]));
    if (by_row_ && internals::state_of(next_).has_own_keys) {
      return invalid(
          "an update has changed its keys, so its rows are no longer those that the delta numbers; "
          "open the model again");
    }
    ROWPOOL_TRY(check_shapes(*given_, table()));
    ROWPOOL_TRY(device_->check_on_host("ids", given_->ids.data()));
    ROWPOOL_TRY(device_->check_on_host("erased", given_->erased.data()));
    for (const byte_rows& array : arrays_of(given_->rows)) {
      ROWPOOL_TRY(device_->check_on_host("rows", array.data));
    }
    if (changes_keys(*given_)) {
      ROWPOOL_TRY(change_keys(shared.directories.data()[number()]));
    } else if (by_row_ || table().remap.kind != remap_kind::keys) {
      ROWPOOL_TRY(check_range("ids", given_->ids, by_row_ ? table().rows : table().ids()));
    }
    start_ = start;
    return {};
  }

  [[nodiscard]] std::int64_t end() const {
    return round_up(buckets_start() + (keys_ ? keys_->copies().staged_bytes() : 0),
                    key_bucket<>::bytes);
  }

  /// Fills its part of `image`, which is to be copied to `staging`. It may use that part of
  /// `staging` meanwhile.
  status stage(std::byte* image, std::byte* staging) {
    ROWPOOL_TRY(keys_ ? status{} : find_rows(staging + start_));
    if (table().remap.kind != remap_kind::none && !given_->skip_unmapped && !by_row_) {
      ROWPOOL_TRY(check_mapped(table().remap.kind, given_->ids, rows_));
    }
    patched_ = table();
    if (keys_) {
      patched_.remap =
          keys_->copies().stage(table().remap, image + buckets_start(), staging + buckets_start());
    }
    if (rows_.empty()) {
      return {};
    }
    patch_ = layout().fill(rows_, image, staging);
    const device_for<cpu::executor> host;
    return run_convert(
        device_->is_host() ? *device_ : host,
        {given_->rows, layout().stand_ins(image, staging), false, nullptr, given_->saturate});
  }

  [[nodiscard]] const table_view& patched() const { return patched_; }
  [[nodiscard]] const row_patch& patch() const { return patch_; }
  [[nodiscard]] const table_view& table() const { return next_.view(); }

  /// Once published, takes the place of the table, whose memory is kept until the plan settles.
  status commit(live_table& place, std::vector<std::shared_ptr<const void>>& retired) {
    if (auto& source = internals::state_of(next_); source.counts && (is_delta_ || keys_)) {
      source.seen_changes = ++source.counts->changes;
      source.has_own_keys = source.has_own_keys || !is_delta_;
      if (keys_ && source.is_model_stale) {
        *source.is_model_stale = true;
      }
    }
    retired.push_back(std::exchange(place, next_).owner());
    return keys_ ? keys_->commit() : status{};
  }

  /// Queues the writes into the table itself, where no lookup reads any more what they change.
  status overwrite(std::byte* staging) const {
    if (keys_) {
      ROWPOOL_TRY(keys_->copies().write_staged(*device_, keys_->buckets().on_device.get(),
                                               staging + buckets_start()));
    }
    const auto to = std::bit_cast<mutable_table_view>(table());
    const std::int64_t bytes = row_bytes(to.layout, to.width);
    const std::int64_t piece = device_->is_host() ? bytes : grain_of(to.data, to.row_stride, bytes);
    // A third of the entries have a row.
    return rows_.empty()
               ? status{}
               : run_pass(*device_,
                          overwrite_rows{{std::int64_t{patch_.mask} + 1, 16 + to.row_stride / 3},
                                         to,
                                         patch_,
                                         piece});
  }

 private:
  [[nodiscard]] patch_layout layout() const { return {table(), given_->ids.size(), start_}; }
  [[nodiscard]] std::int64_t buckets_start() const {
    return round_up(layout().end(), key_bucket<>::bytes);
  }

  status change_keys(std::optional<key_directory>& directory) {
    if (const auto& counts = internals::state_of(next_).counts; counts && counts->live_plans > 1) {
      return invalid(
          "another live plan has it too, and would read other ids' rows after a change of keys; "
          "destroy that plan, or open the model again for it");
    }
    if (!directory) {
      result<key_directory> made = key_directory::of(*device_, table());
      ROWPOOL_TRY(made.status());
      directory = std::move(*made);
    }
    key_change& keys = keys_.emplace(*directory);
    ROWPOOL_TRY(keys.erase(given_->erased, table().remap));
    auto rows = keys.place(given_->ids, given_->insert);
    ROWPOOL_TRY(rows ? keys.finish(*device_) : rows.status());
    rows_ = std::move(*rows);

    auto source = internals::state_of(next_);
    source.rows_owner = source.rows_owner ? source.rows_owner : next_.owner();
    auto grown = std::bit_cast<mutable_table_view>(table());
    if (keys.end_row() > std::max(grown.rows, source.capacity)) {
      const auto larger = copy_with_room(*device_, table(), capacity_for(*device_, keys.end_row()));
      ROWPOOL_TRY(larger.status());
      grown = larger->rows;
      source.capacity = grown.rows;
      source.rows_owner = larger->memory;
    }
    grown.rows = keys.end_row();
    grown.remap = keys.buckets().remap(table().remap);
    // Never null, so that the next change does not take the owner of this index for that of the
    // rows.
    source.rows_owner = source.rows_owner ? source.rows_owner : std::make_shared<char>();
    next_ = {grown, owner_of_both(source.rows_owner, keys.buckets().on_device)};
    internals::state_of(next_) = source;
    return {};
  }

  status find_rows(std::byte* scratch) {
    rows_.resize(to_size(given_->ids.size()));
    for (std::int64_t i = 0; i < given_->ids.size(); ++i) {
      rows_.data()[i] = given_->ids[i];
    }
    if (table().remap.kind == remap_kind::none || by_row_) {
      return {};
    }
    const std::size_t bytes = rows_.size() * sizeof(std::int64_t);
    ROWPOOL_TRY(device_->copy_and_wait(scratch, rows_.data(), bytes));
    ROWPOOL_TRY(run_pass(*device_, remap_ids{{std::ssize(rows_), 64},
                                             table().remap,
                                             reinterpret_cast<std::int64_t*>(scratch)}));
    ROWPOOL_TRY(device_->copy_and_wait(rows_.data(), scratch, bytes));
    return check_range("the remapping of ids", rows_, table().rows);
  }

  const device* device_;
  const row_update* given_;
  live_table next_;
  bool is_delta_;
  bool by_row_;
  std::optional<key_change> keys_;
  std::vector<std::int64_t> rows_;
  std::int64_t start_ = 0;
  table_view patched_;
  row_patch patch_;
};

}  // namespace rowpool::detail::live
