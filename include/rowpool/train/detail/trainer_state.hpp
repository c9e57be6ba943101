#pragma once

#include <cstdint>
#include <vector>

#include <rowpool/core/detail/pages.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/train/detail/grouped.hpp>
#include <rowpool/train/trained_table.hpp>

namespace rowpool::detail::train {

struct trainer_state {
  [[nodiscard]] const plan_state& plan() const { return *internals::state_of(forward); }

  rowpool::plan forward;
  std::vector<trained_table> given;
  std::vector<table_entry> tables;
  std::vector<feature_entry> features;
  std::vector<std::int32_t> places;  ///< Of each given table among `tables`.
  bool has_max = false;
  bool has_position_weights = false;
  bool tracks_changes = false;
  std::int64_t moves = 0;  ///< How often its hashed tables have moved in memory.
  bool in_slots = false;   ///< Whether its rows are those of a cache.
  grouped
      blank{};  ///< What every grouping starts from, with pointers that the executor can follow.
  shared_bytes device_copy;  ///< Of `tables` and `features`.
};

/// Makes a trainer anew in its own place, from its tables as they are now.
ROWPOOL_COMPILED status prepare_again(const device& on, trainer_state& state);

inline const std::int64_t* slot_ids(const trained_table& table) {
  return internals::state_of(table).slot_ids;
}

inline trained_table in_slots(trained_table table, const std::int64_t* ids) {
  internals::state_of(table).slot_ids = ids;
  return table;
}

}  // namespace rowpool::detail::train
