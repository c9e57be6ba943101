#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <rowpool/train/detail/change_record.hpp>
#include <rowpool/train/detail/table_checks.hpp>
#include <rowpool/train/trainer.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool {

namespace detail::train {

/// Numbers the rows, and refuses tables that cannot be trained.
inline status arrange_tables(trainer_state& made) {
  // A hashed table has all the numbers that it can grow into, so that a stored gradient stays
  // right.
  constexpr std::int64_t hashed_rows = std::int64_t{1} << 40;
  key next = 0;
  std::int64_t next_row = 0;
  made.places.resize(made.given.size());
  for (const bool frozen : {false, true}) {
    made.blank.trained_keys = next;
    for (std::size_t t = 0; t < made.given.size(); ++t) {
      const trained_table& each = made.given[t];
      const table_view& weights = each.weights();
      if (each.is_frozen() != frozen) {
        continue;
      }
      ROWPOOL_TRY(about(frozen ? status{} : check_trained(each), "table ", t));
      const std::int64_t numbered = internals::state_of(each).hashed ? hashed_rows : weights.rows;
      if (numbered > (std::int64_t{1} << 58) - next_row) {
        return invalid("the tables have more than 2^58 rows");
      }
      const std::shared_ptr<change_record>& changes = internals::state_of(each).changes;
      made.places[t] = static_cast<std::int32_t>(made.tables.size());
      made.tables.push_back({weights, each.state().data, each.state().strides[0], next, next_row,
                             made.blank.dense_size, static_cast<std::int64_t>(t), slot_ids(each),
                             changes ? changes->bits() : nullptr});
      made.tracks_changes = made.tracks_changes || changes;
      made.in_slots = made.in_slots || slot_ids(each) != nullptr;
      next += static_cast<key>(weights.rows);
      next_row += numbered;
      made.blank.dense_size += frozen ? 0 : weights.rows * weights.width;
      made.blank.widest = std::max(made.blank.widest, weights.width);
    }
  }
  made.blank.all_keys = next;
  made.blank.key_bits = static_cast<std::int32_t>(std::bit_width(next + 1));
  made.blank.table_count = static_cast<std::int32_t>(made.tables.size());
  return check_apart(made.given);
}

/// Puts the entries of the tables and features where a GPU's kernels can read them.
inline status copy_entries(const device& on, trainer_state& made) {
  for (const table_entry& each : made.tables) {
    const bool has_state =
        each.weights.rows > 0 && made.given.data()[each.number].state().shape[1] > 0;
    ROWPOOL_TRY(about(on.check_reach("its state", has_state ? each.state : nullptr), "table ",
                      each.number));
    ROWPOOL_TRY(
        about(on.check_reach("its record of changes", each.changed), "table ", each.number));
  }
  const auto tables = std::as_bytes(std::span(made.tables));
  const auto features = std::as_bytes(std::span(made.features));
  const auto memory = on.allocate(tables.size() + features.size(), allocation::zeroed);
  ROWPOOL_TRY(memory.status());
  made.device_copy = *memory;
  made.blank.tables = reinterpret_cast<const table_entry*>(memory->get());
  made.blank.features = reinterpret_cast<const feature_entry*>(memory->get() + tables.size());
  ROWPOOL_TRY(on.copy_and_wait(memory->get(), tables.data(), tables.size()));
  return on.copy_and_wait(memory->get() + tables.size(), features.data(), features.size());
}

inline result<trainer_state> prepare_trainer(const device& on, std::vector<trained_table> tables,
                                             std::vector<feature> features) {
  trainer_state made;
  std::vector<table_view> views(tables.size());
  std::ranges::transform(tables, views.begin(), &trained_table::weights);
  const result<plan> forward = make_plan(on, std::move(views), std::move(features));
  ROWPOOL_TRY(forward.status());
  made.forward = *forward;
  made.given = std::move(tables);
  ROWPOOL_TRY(arrange_tables(made));
  for (const feature& each : forward->features()) {
    const auto rules = id_rules::of(each);
    made.features.push_back({made.places.data()[each.table], each.pooling,
                             each.weighting != weighting::ignore,
                             each.weighting == weighting::normalize,
                             may_skip(forward->tables().data()[each.table], rules), rules});
    made.has_max = made.has_max || each.pooling == pooling::max;
    made.has_position_weights = made.has_position_weights || !each.position_weights.empty();
  }
  made.blank.tables = made.tables.data();
  made.blank.features = made.features.data();
  ROWPOOL_TRY(on.is_host() ? status{} : copy_entries(on, made));
  return made;
}

ROWPOOL_COMPILED status prepare_again(const device& on, trainer_state& state) {
  const std::span<const feature> features = state.forward.features();
  result<trainer_state> made = prepare_trainer(on, state.given, {features.begin(), features.end()});
  ROWPOOL_TRY(made.status());
  made->moves = state.moves;
  // Callers may hold a span of these.
  made->given = std::move(state.given);
  state = std::move(*made);
  return {};
}

}  // namespace detail::train

ROWPOOL_COMPILED result<trained_table> track_changes(const any_executor& exec,
                                                     trained_table table) {
  using detail::train::change_record;
  const detail::device& on = detail::device_of(exec);
  auto& changes = detail::internals::state_of(table).changes;
  if (table.is_frozen() || detail::train::slot_ids(table) != nullptr || changes) {
    return detail::invalid("the table is frozen, or has a record of its changes already");
  }
  ROWPOOL_TRY(detail::train::check_trained(table));
  const auto bits =
      on.allocate(change_record::bytes_for(table.weights().rows), detail::allocation::zeroed_huge);
  ROWPOOL_TRY(bits.status());
  changes = std::make_shared<change_record>();
  changes->use(*bits, table.weights().rows);
  return table;
}

ROWPOOL_COMPILED result<trainer> make_trainer(const any_executor& exec,
                                              std::vector<trained_table> tables,
                                              std::vector<feature> features) {
  auto prepared = detail::train::prepare_trainer(detail::device_of(exec), std::move(tables),
                                                 std::move(features));
  ROWPOOL_TRY(prepared.status());
  const auto made = std::make_shared<detail::train::trainer_state>(std::move(*prepared));
  for (const trained_table& each : made->given) {
    if (const auto& hashed = detail::internals::state_of(each).hashed) {
      hashed->trainers.push_back(made);
    }
  }
  return detail::internals::make<trainer>(made);
}

ROWPOOL_COMPILED result<trainer> make_trainer(const any_executor& exec,
                                              std::vector<trained_table> tables) {
  const std::size_t count = tables.size();
  return make_trainer(exec, std::move(tables), detail::one_feature_each(count));
}

}  // namespace rowpool
