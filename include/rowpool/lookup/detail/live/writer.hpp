#pragma once

// Changes a live plan under its readers. An update first sends them to stand-ins for its rows, then
// waits until none can be reading the rows themselves, overwrites those, and sends readers back.

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include <rowpool/backend/detail/run_pass.hpp>
#include <rowpool/backend/detail/table_reach.hpp>
#include <rowpool/lookup/detail/live/checks.hpp>
#include <rowpool/lookup/detail/live/passes.hpp>
#include <rowpool/lookup/detail/live/patch_layout.hpp>
#include <rowpool/lookup/detail/live/state.hpp>
#include <rowpool/tables/detail/convert_job.hpp>
#include <rowpool/tables/quantize.hpp>

namespace rowpool::detail::live {

class writer {
 public:
  writer(const device& on, state& shared)
      : device_(on), state_(shared), lock_(shared.writing, std::defer_lock) {
    if (shared.frozen_because == nullptr) {
      lock_.lock();
    }
  }

  result<bool> is_settled() const {
    ROWPOOL_TRY(check_caller());
    result<bool> drained = versions().is_drained(device_);
    if (drained.ok() && *drained) {
      state_.retired.clear();
    }
    return drained;
  }

  /// Most lookups end sooner than a sleep would.
  status settle() const {
    for (int tries = 0;; ++tries) {
      const result<bool> settled = is_settled();
      if (!settled.ok() || *settled) {
        return settled.status();
      }
      if (tries < 100) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::chrono::microseconds(50));
      }
    }
  }

  status swap(std::span<const table_swap> swaps) {
    ROWPOOL_TRY(check_caller());
    ROWPOOL_TRY(check_table_numbers(swaps, state_.is_named));
    std::ranges::transform(state_.tables, state_.views.begin(), &live_table::view);
    for (const table_swap& each : swaps) {
      table_view& place = state_.views.data()[each.table];
      ROWPOOL_TRY(
          about(check_replacement(each, place, state_.plan->shape.features), "table ", each.table));
      ROWPOOL_TRY(about(check_table_reach(device_, each.with.view()), "table ", each.table));
      place = each.with.view();
    }
    ROWPOOL_TRY(settle());
    ROWPOOL_TRY(versions().publish(device_, state_.views, {}));
    state_.sharers.clear();
    const std::lock_guard lock(state_.listing);
    for (const table_swap& each : swaps) {
      live_table& place = state_.tables.data()[each.table];
      state_.retired.push_back(place.owner());
      place = each.with;
    }
    return {};
  }

  status update(std::span<const row_update> updates) {
    ROWPOOL_TRY(check_caller());
    ROWPOOL_TRY(check_table_numbers(updates, state_.is_named));
    if (state_.sharers.empty()) {
      state_.sharers = find_sharers(state_.tables);
    }
    std::vector<patch_layout> layouts;
    for (const row_update& each : updates) {
      ROWPOOL_TRY(about(check(each), "table ", each.table));
      layouts.emplace_back(table_of(each), each.ids.size(),
                           layouts.empty() ? 0 : layouts.back().end());
    }
    if (updates.empty()) {
      return {};
    }
    ROWPOOL_TRY(settle());
    ROWPOOL_TRY(reserve(layouts.back().end()));
    std::vector<row_patch> patches(state_.tables.size());
    for (std::size_t i = 0; i < updates.size(); ++i) {
      const row_update& each = updates[i];
      ROWPOOL_TRY(about(stage(each, layouts[i], patches.data()[each.table]), "table ", each.table));
    }
    ROWPOOL_TRY(device_.copy_and_wait(state_.staging.get(), state_.image.data(),
                                      static_cast<std::size_t>(layouts.back().end())));
    ROWPOOL_TRY(versions().publish(device_, {}, patches));
    ROWPOOL_TRY(settle());
    for (const row_update& each : updates) {
      const mutable_table_view table = writable(table_of(each));
      const row_patch patch = patches.data()[each.table];
      const std::int64_t bytes = row_bytes(table.layout, table.width);
      const std::int64_t piece =
          device_.is_host() ? bytes : grain_of(table.data, table.row_stride, bytes);
      // A third of the entries have a row.
      ROWPOOL_TRY(run_pass(
          device_,
          overwrite_rows{
              {std::int64_t{patch.mask} + 1, 16 + table.row_stride / 3}, table, patch, piece}));
    }
    return versions().publish(device_, {}, {});
  }

 private:
  [[nodiscard]] live_versions& versions() const { return *state_.plan->versions; }
  [[nodiscard]] const table_view& table_of(const row_update& given) const {
    return state_.tables.data()[given.table].view();
  }

  static mutable_table_view writable(const table_view& rows) {
    return std::bit_cast<mutable_table_view>(rows);
  }

  /// Also waits for the device, which may be writing the pinned arrays that an update reads.
  status check_caller() const {
    if (state_.frozen_because != nullptr) {
      return invalid("this child of fork cannot change the live plan: ", state_.frozen_because);
    }
    const result<queue_ref> queue = device_.queue();
    ROWPOOL_TRY(queue.status());
    ROWPOOL_TRY(state_.plan->check_device(queue->number));
    ROWPOOL_TRY(device_.check_can_wait("changing a live plan"));
    return device_.wait();
  }

  status check(const row_update& given) const {
    ROWPOOL_TRY(
        check_updatable(state_.tables.data()[given.table], state_.sharers.data()[given.table]));
    ROWPOOL_TRY(check_shapes(given, table_of(given)));
    ROWPOOL_TRY(device_.check_on_host("ids", given.ids.data()));
    for (const std::byte* array : {given.rows.data, given.rows.scales, given.rows.biases}) {
      ROWPOOL_TRY(device_.check_on_host("rows", array));
    }
    return table_of(given).remap.kind == remap_kind::keys
               ? status{}
               : check_range("ids", given.ids, table_of(given).ids());
  }

  status reserve(std::int64_t bytes) {
    if (bytes > state_.staging_bytes) {
      const auto room = static_cast<std::size_t>(bytes + bytes / 4);
      result<shared_bytes> memory = device_.allocate(room, allocation::zeroed);
      ROWPOOL_TRY(memory.status());
      state_.image.resize(room);
      state_.staging = std::move(*memory);
      state_.staging_bytes = static_cast<std::int64_t>(room);
    }
    return {};
  }

  status stage(const row_update& given, const patch_layout& layout, row_patch& patch) {
    const table_view& table = table_of(given);
    std::byte* staging = state_.staging.get();
    std::vector<std::int64_t> rows(static_cast<std::size_t>(given.ids.size()));
    for (std::int64_t i = 0; i < given.ids.size(); ++i) {
      rows.data()[i] = given.ids[i];
    }
    if (table.remap.kind != remap_kind::none) {
      const std::size_t bytes = rows.size() * sizeof(std::int64_t);
      ROWPOOL_TRY(device_.copy_and_wait(staging, rows.data(), bytes));
      ROWPOOL_TRY(run_pass(device_, remap_ids{{std::ssize(rows), 64},
                                              table.remap,
                                              reinterpret_cast<std::int64_t*>(staging)}));
      ROWPOOL_TRY(device_.copy_and_wait(rows.data(), staging, bytes));
      ROWPOOL_TRY(check_range("the remapping of ids", rows, table.rows));
      ROWPOOL_TRY(given.skip_unmapped ? status{} : check_mapped(table.remap.kind, given.ids, rows));
    }
    patch = layout.fill(rows, state_.image.data(), staging);
    const convert_job encoding{given.rows, layout.stand_ins(state_.image.data(), staging), false,
                               nullptr, given.saturate};
    const device_for<cpu::executor> host;
    return run_convert(device_.is_host() ? device_ : host, encoding);
  }

  const device& device_;
  state& state_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace rowpool::detail::live
