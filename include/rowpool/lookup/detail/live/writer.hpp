#pragma once

// Changes a live plan under its readers. An update first sends them to stand-ins for its rows and
// its buckets of keys, then waits until none can be reading those themselves, overwrites them, and
// sends readers back.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include <rowpool/backend/detail/table_reach.hpp>
#include <rowpool/lookup/detail/live/table_change.hpp>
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
      ROWPOOL_TRY(shape().about_table(check_replacement(each, place, shape()), each.table));
      ROWPOOL_TRY(shape().about_table(check_table_reach(device_, each.with.view()), each.table));
      place = each.with.view();
    }
    ROWPOOL_TRY(settle());
    ROWPOOL_TRY(versions().publish(device_, state_.views, {}));
    state_.sharers.clear();
    const std::lock_guard lock(state_.listing);
    for (const table_swap& each : swaps) {
      live_table& place = state_.tables.data()[each.table];
      state_.retired.push_back(place.owner());
      count_live_plan(each.with, 1);
      count_live_plan(place, -1);
      place = each.with;
      state_.directories.data()[each.table].reset();
    }
    return {};
  }

  /// A delta gives `order` for every table.
  status update(std::span<const row_update> updates,
                const std::vector<succession>* order = nullptr) {
    ROWPOOL_TRY(check_caller());
    ROWPOOL_TRY(order != nullptr ? check_order(*order) : status{});
    ROWPOOL_TRY(check_table_numbers(updates, state_.is_named));
    if (state_.sharers.empty()) {
      state_.sharers = find_sharers(state_.tables);
    }
    std::vector<table_change> changes;
    std::int64_t bytes = 0;
    for (const row_update& each : updates) {
      changes.emplace_back(device_, each, state_.tables.data()[each.table],
                           order != nullptr ? order->data() + each.table : nullptr);
      ROWPOOL_TRY(shape().about_table(changes.back().prepare(state_, bytes), each.table));
      bytes = changes.back().end();
    }
    ROWPOOL_TRY(changes.empty() ? status{} : apply(changes, bytes));
    const std::lock_guard lock(state_.listing);
    for (std::size_t t = 0; order != nullptr && t < order->size(); ++t) {
      internals::state_of(state_.tables[t]).publication = (*order)[t].next;
    }
    return {};
  }

 private:
  [[nodiscard]] live_versions& versions() const { return *state_.plan->versions; }
  [[nodiscard]] const plan_shape& shape() const { return state_.plan->shape; }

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

  status check_order(std::span<const succession> order) const {
    if (order.size() != state_.tables.size()) {
      return invalid("it has ", order.size(), " tables and the plan has ", state_.tables.size(),
                     ", so it is a delta of another model");
    }
    const auto are_all_at = [&](std::uint64_t succession::*publication) {
      return std::ranges::equal(order, state_.tables, {}, publication, [](const live_table& each) {
        return internals::state_of(each).publication;
      });
    };
    return are_all_at(&succession::parent) ? status{}
           : are_all_at(&succession::next)
               ? invalid("it has been applied already")
               : invalid(
                     "its parent is not what the plan has now: a delta before it is missing, it is "
                     "out of order, it is of another model, or a table has been swapped since");
  }

  status reserve(std::int64_t bytes) {
    if (bytes > state_.staging_bytes) {
      const auto room = static_cast<std::size_t>(bytes + bytes / 4);
      result<shared_bytes> memory = device_.allocate(room, allocation::zeroed_huge);
      ROWPOOL_TRY(memory.status());
      state_.image.resize(device_.is_host() ? 0 : room);
      state_.staging = std::move(*memory);
      state_.staging_bytes = static_cast<std::int64_t>(room);
    }
    return {};
  }

  /// Views are published only if keys change, since the old ones are in the readers' caches.
  status apply(std::span<table_change> changes, std::int64_t bytes) {
    ROWPOOL_TRY(settle());
    ROWPOOL_TRY(reserve(bytes));
    std::byte* staging = state_.staging.get();
    std::byte* image = device_.is_host() ? staging : state_.image.data();
    std::ranges::transform(state_.tables, state_.views.begin(), &live_table::view);
    std::vector<row_patch> patches(state_.tables.size());
    for (table_change& each : changes) {
      ROWPOOL_TRY(shape().about_table(each.stage(image, staging), each.number()));
      patches.data()[each.number()] = each.patch();
      state_.views.data()[each.number()] = each.patched();
    }
    const std::span views(state_.views.data(), std::ranges::any_of(changes, &table_change::has_keys)
                                                   ? state_.views.size()
                                                   : 0);
    ROWPOOL_TRY(image != staging ? device_.copy_and_wait(staging, image, to_size(bytes))
                                 : status{});
    ROWPOOL_TRY(versions().publish(device_, views, patches));
    for (table_change& each : changes) {
      const std::lock_guard lock(state_.listing);
      ROWPOOL_TRY(each.commit(state_.tables.data()[each.number()], state_.retired));
      state_.views.data()[each.number()] = each.table();
    }
    ROWPOOL_TRY(settle());
    for (const table_change& each : changes) {
      ROWPOOL_TRY(each.overwrite(staging));
    }
    return versions().publish(device_, views, {});
  }

  const device& device_;
  state& state_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace rowpool::detail::live
