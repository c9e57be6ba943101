#pragma once

// Changes a live plan under its readers. An update first sends them to stand-ins for its rows, then
// waits until none can be reading the rows themselves, overwrites those, and sends readers back.

#include <chrono>
#include <mutex>
#include <thread>
#include <type_traits>
#include <vector>

#include <rowpool/lookup/detail/live/backend.hpp>
#include <rowpool/lookup/detail/live/checks.hpp>
#include <rowpool/lookup/detail/live/passes.hpp>
#include <rowpool/lookup/detail/live/patch_layout.hpp>
#include <rowpool/lookup/detail/live/state.hpp>
#include <rowpool/tables/quantize.hpp>

namespace rowpool::detail::live {

template <class Executor>
class writer {
 public:
  writer(const Executor& exec, state& shared)
      : exec_(exec), state_(shared), lock_(shared.writing, std::defer_lock) {
    if (shared.frozen_because == nullptr) {
      lock_.lock();
    }
  }

  result<bool> is_settled() const {
    ROWPOOL_TRY(check_caller());
    result<bool> drained = machine::is_drained(exec_, run());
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
      ROWPOOL_TRY(about(check_replacement(each.with.view(), place), "table ", each.table));
      ROWPOOL_TRY(about(machine::check_reach(exec_, each.with.view()), "table ", each.table));
      place = each.with.view();
    }
    ROWPOOL_TRY(settle());
    ROWPOOL_TRY(machine::publish(exec_, run(), state_.views, {}));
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
    ROWPOOL_TRY(machine::copy(exec_, state_.staging.get(), state_.image.data(),
                              static_cast<std::size_t>(layouts.back().end())));
    ROWPOOL_TRY(machine::publish(exec_, run(), {}, patches));
    ROWPOOL_TRY(settle());
    for (const row_update& each : updates) {
      ROWPOOL_TRY(
          passes::run(exec_, overwrite_job{writable(table_of(each)), patches.data()[each.table]}));
    }
    return machine::publish(exec_, run(), {}, {});
  }

 private:
  using machine = backend<Executor>;

  [[nodiscard]] const plan_state& run() const { return *state_.run.state(); }
  [[nodiscard]] const table_view& table_of(const row_update& given) const {
    return state_.tables.data()[given.table].view();
  }

  static mutable_table_view writable(const table_view& rows) {
    return std::bit_cast<mutable_table_view>(rows);
  }

  status check_caller() const {
    return state_.frozen_because == nullptr
               ? machine::check_caller(exec_, run())
               : invalid("this child of fork cannot change the live plan: ", state_.frozen_because);
  }

  status check(const row_update& given) const {
    ROWPOOL_TRY(
        check_updatable(state_.tables.data()[given.table], state_.sharers.data()[given.table]));
    ROWPOOL_TRY(check_shapes(given, table_of(given)));
    ROWPOOL_TRY(machine::check_on_host("ids", given.ids.data()));
    for (const std::byte* array : {given.rows.data, given.rows.scales, given.rows.biases}) {
      ROWPOOL_TRY(machine::check_on_host("rows", array));
    }
    return check_range("ids", given.ids, table_of(given).ids());
  }

  status reserve(std::int64_t bytes) {
    if (bytes > state_.staging_bytes) {
      const auto room = static_cast<std::size_t>(bytes + bytes / 4);
      result<shared_bytes> memory = detail::backend<Executor>::allocate(exec_, room, false);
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
      ROWPOOL_TRY(machine::copy(exec_, staging, rows.data(), bytes));
      ROWPOOL_TRY(passes::run(
          exec_,
          remap_job{table.remap, reinterpret_cast<std::int64_t*>(staging), std::ssize(rows)}));
      ROWPOOL_TRY(machine::copy(exec_, rows.data(), staging, bytes));
      ROWPOOL_TRY(check_range("the remapping of ids", rows, table.rows));
      const bool may_drop = table.remap.kind == remap_kind::hash && !given.skip_unmapped;
      ROWPOOL_TRY(may_drop ? check_mapped(given.ids, rows) : status{});
    }
    patch = layout.fill(rows, state_.image.data(), staging);
    const convert_job encoding{given.rows, layout.stand_ins(state_.image.data(), staging), false,
                               nullptr, given.saturate};
    if constexpr (std::is_same_v<Executor, cuda::executor>) {
      return run_convert(default_executor{}, encoding);
    } else {
      return run_convert(exec_, encoding);
    }
  }

  const Executor& exec_;
  state& state_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace rowpool::detail::live
