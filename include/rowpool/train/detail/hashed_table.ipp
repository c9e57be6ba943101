#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <rowpool/tables/quantize.hpp>
#include <rowpool/train/detail/hashed_state.hpp>
#include <rowpool/train/detail/request_ids.hpp>
#include <rowpool/train/detail/seeded_row.hpp>
#include <rowpool/train/hashed_table.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool {

namespace detail::train {

inline status check_spec(const hashed_spec& spec) {
  if (!is_named(spec.format, format_names) || !takes_any_value(spec.format)) {
    return invalid("the format is ", to_string(spec.format), "; expected fp32, fp16 or bf16");
  }
  ROWPOOL_TRY(check_shape(0, spec.width, spec.format));
  if (constexpr std::int64_t most = 1 << 24; spec.state_columns < 0 || spec.state_columns > most) {
    return invalid("state_columns is ", spec.state_columns, "; expected from 0 to ", most);
  }
  if (spec.unknown > unknown_id::fault) {
    return invalid("the rule for unknown ids is ", static_cast<int>(spec.unknown),
                   "; expected skip, count, default_row or fault");
  }
  if ((spec.unknown == unknown_id::default_row) != spec.default_id.has_value()) {
    return invalid("expected default_id together with unknown_id::default_row");
  }
  ROWPOOL_TRY(check_admission(spec.admission));
  return check_initial_range(spec.initial_range);
}

inline status check_caller(const device& on, const hashed_state& table) {
  const result<queue_ref> queue = on.queue();
  ROWPOOL_TRY(queue.status());
  ROWPOOL_TRY(check_same_device("the hashed table", table.device_number, queue->number));
  return on.check_can_wait("changing a hashed table");
}

/// Returns how many of `ids` got a row.
inline result<std::int64_t> admit_ids(const device& on, hashed_state& table, int number,
                                      std::span<const std::int64_t> ids) {
  std::vector<std::int64_t> unknown;
  table.directory().buckets.on_host.buckets().for_each_of(ids,
                                                          [&](std::int64_t /*i*/, std::int64_t id) {
                                                            if (table.row_of(id) == pruned) {
                                                              unknown.push_back(id);
                                                            }
                                                          });
  const auto fresh = table.filter.count(unknown);
  ROWPOOL_TRY(fresh.status());
  if (fresh->empty()) {
    return 0;
  }
  const hashed_spec& spec = table.spec;
  std::vector<float> values(fresh->size() * to_size(spec.width));
  for (std::size_t i = 0; i < fresh->size(); ++i) {
    seed_row(spec.seed, spec.initial_range, number, static_cast<std::uint64_t>((*fresh)[i]), 0,
             std::span(values).subspan(i * to_size(spec.width), to_size(spec.width)));
  }
  const result<rowpool::table> rows =
      quantize(view(values.data(), std::ssize(*fresh), spec.width), row_layout{spec.format},
               {.row_alignment = 1, .huge_pages = false});
  ROWPOOL_TRY(rows ? table.change(on, {}, {*fresh, rows->view().data}).status() : rows.status());
  return std::ssize(*fresh);
}

inline result<admitted> admit_request(const device& on, const trainer& trainer,
                                      const request& input, const vbe_part* part) {
  std::vector<hashed_state*> tables(trainer.tables().size());
  std::ranges::transform(trainer.tables(), tables.begin(), hashed_state_of);
  const auto first = std::ranges::find_if(tables, std::identity());
  if (first == tables.end()) {
    return invalid("the trainer has no hashed_table");
  }
  ROWPOOL_TRY(check_caller(on, **first));
  const auto ids =
      ids_by_table(on, internals::state_of(trainer)->plan(), trainer.forward().features(), input,
                   part, [&](int table) { return tables.data()[table] != nullptr; });
  ROWPOOL_TRY(ids.status());
  admitted done;
  status outcome;
  for (int t = 0; t < std::ssize(tables) && outcome; ++t) {
    const auto rows = tables.data()[t] != nullptr
                          ? admit_ids(on, *tables.data()[t], t, ids->data()[t])
                          : std::int64_t{0};
    outcome = about(rows.status(), "table ", t);
    done.rows += rows ? *rows : 0;
  }
  // Also after an error, since the tables before it may have moved.
  for (hashed_state* each : tables) {
    const result<bool> moved = each != nullptr ? each->follow_moves(on) : false;
    ROWPOOL_TRY(moved.status());
    done.moved = done.moved || *moved;
  }
  ROWPOOL_TRY(outcome);
  return done;
}

}  // namespace detail::train

ROWPOOL_COMPILED result<hashed_table> hashed_table::make(const any_executor& exec,
                                                         const hashed_spec& spec) {
  const detail::device& on = detail::device_of(exec);
  ROWPOOL_TRY(detail::train::check_spec(spec));
  const result<detail::queue_ref> queue = on.queue();
  ROWPOOL_TRY(queue ? on.check_can_wait("making a table") : queue.status());
  const auto made = std::make_shared<detail::train::hashed_state>(spec, queue->number);
  ROWPOOL_TRY(made->start(on));
  return hashed_table(made);
}

ROWPOOL_COMPILED hashed_table::operator trained_table() const {
  trained_table made({});
  detail::internals::state_of(made).hashed = state_;
  detail::internals::state_of(made).changes = {state_, &state_->changes};
  return made;
}

ROWPOOL_COMPILED std::int64_t hashed_table::size() const { return state_->directory().keys; }
ROWPOOL_COMPILED std::vector<std::int64_t> hashed_table::ids() const { return state_->ids(); }
ROWPOOL_COMPILED table_view hashed_table::view() const { return state_->weights; }

ROWPOOL_COMPILED result<std::int64_t> hashed_table::erase(const any_executor& exec,
                                                          index_span ids) const {
  const detail::device& on = detail::device_of(exec);
  ROWPOOL_TRY(detail::check_array("ids", ids));
  ROWPOOL_TRY(detail::train::check_caller(on, *state_));
  ROWPOOL_TRY(on.check_on_host("ids", ids.data()));
  ROWPOOL_TRY(on.wait());
  result<std::int64_t> erased = state_->change(on, ids, {});
  ROWPOOL_TRY(state_->follow_moves(on).status());
  return erased;
}

ROWPOOL_COMPILED result<admitted> admit(const any_executor& exec, const trainer& trainer,
                                        const request& input) {
  return detail::train::admit_request(detail::device_of(exec), trainer, input, nullptr);
}

ROWPOOL_COMPILED result<admitted> admit(const any_executor& exec, const trainer& trainer,
                                        const request& input, const vbe_part& part) {
  return detail::train::admit_request(detail::device_of(exec), trainer, input, &part);
}

}  // namespace rowpool
