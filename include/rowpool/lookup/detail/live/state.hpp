#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <rowpool/core/detail/fork.hpp>
#include <rowpool/core/detail/pages.hpp>
#include <rowpool/lookup/detail/live/checks.hpp>
#include <rowpool/lookup/live_changes.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/tables/detail/key_directory.hpp>

namespace rowpool::detail::live {

inline void count_live_plan(const live_table& table, int change) {
  if (const auto& counts = internals::state_of(table).counts) {
    counts->live_plans += change;
  }
}

/// Copies of the plan keep it alive, since their lookups may be reading `staging`.
struct state {
  state(std::shared_ptr<plan_state> prepared, std::vector<live_table> given)
      : plan(std::move(prepared)),
        tables(std::move(given)),
        views(tables.size()),
        is_named(tables.size()),
        directories(tables.size()) {
    retired.reserve(tables.size());
    for (const live_table& each : tables) {
      count_live_plan(each, 1);
    }
  }
  state(const state&) = delete;
  state& operator=(const state&) = delete;
  ~state() {
    for (const live_table& each : tables) {
      count_live_plan(each, -1);
    }
  }

  std::shared_ptr<plan_state> plan;
  std::shared_ptr<const void> owner;  ///< Kept for as long as the plan lives.

  /// Written under both mutexes, and read under either.
  std::vector<live_table> tables;
  fork_safe_mutex listing;

  /// Guards all below. No `fork` waits for it, since its holder runs the executor's code.
  std::mutex writing;
  std::vector<table_view> views;  ///< Room for those of a change.
  std::vector<bool> is_named;     ///< Room to mark the tables of a change.
  /// Of each table whose keys have changed.
  std::vector<std::optional<key_directory>> directories;
  std::vector<int> sharers;  ///< From `find_sharers`; empty until an update needs it.
  /// The owners of tables that are swapped out, until the plan has settled.
  std::vector<std::shared_ptr<const void>> retired;
  shared_bytes staging;
  std::int64_t staging_bytes = 0;
  std::vector<std::byte> image;  ///< Of a GPU's staging memory, on the host.

  /// Why a child of `fork` can make no change, if it cannot. `writing` may then never be free.
  const char* frozen_because = nullptr;

 private:
  void enter_child() {
    if (plan->device != host_device) {
      frozen_because = "its CUDA device belongs to the parent";
    } else if (const std::unique_lock idle(writing, std::try_to_lock); !idle) {
      frozen_because = "another thread was changing it during the fork";
    } else {
      plan->versions->forget_readers();
    }
  }

  fork_hook hook_{[this] { enter_child(); }};
};

inline result<std::shared_ptr<state>> make_state(const device& on, std::vector<live_table> tables,
                                                 std::vector<feature> features) {
  for (std::size_t t = 0; t < tables.size(); ++t) {
    ROWPOOL_TRY(about(check_current(tables[t]), "table ", t));
  }
  std::vector<table_view> views(tables.size());
  std::ranges::transform(tables, views.begin(), &live_table::view);
  const auto prepared = prepare_plan(on, std::move(views), std::move(features), true);
  ROWPOOL_TRY(prepared.status());
  return std::make_shared<state>(*prepared, std::move(tables));
}

}  // namespace rowpool::detail::live
