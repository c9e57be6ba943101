#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <rowpool/train.h>
#include <rowpool/hashed.hpp>

#include "src/c/boundary.hpp"

struct rowpool_trainer {
  explicit rowpool_trainer(rowpool::trainer made) : trainer(std::move(made)), plan(trainer) {}

  rowpool::trainer trainer;
  rowpool_plan plan;
};

struct rowpool_hashed_table {
  rowpool::hashed_table table;
};

struct rowpool_grouping {
  rowpool::grouping rows;
};

namespace rowpool::c {

static_assert(sizeof(rowpool_training_step) == sizeof(training_step));
static_assert(ROWPOOL_LARS == detail::built_in_optimizers::number_of<lars>());

template <>
inline constexpr std::size_t first_size<rowpool_backward_args> = offsetof(rowpool_backward_args,
                                                                          skip_finite_check);

template <>
inline constexpr std::size_t first_size<rowpool_trained_table> = offsetof(rowpool_trained_table,
                                                                          hashed);

inline admission admission_of(std::int64_t count, std::int64_t window) {
  const admission usual;
  return {given_or(count, usual.min_count), given_or(window, usual.window)};
}

/// Calls `body(optimizer)`, with the defaults of a kind.
template <class Body>
void with_optimizer(std::int32_t kind, const Body& body) {
  if (!detail::built_in_optimizers::with(kind, body)) {
    refuse("the optimizer's kind is ", kind, "; expected an enumerator");
  }
}

inline std::string_view optimizer_name(std::int32_t kind) {
  std::string_view name;
  with_optimizer(kind, [&](auto each) { name = each.name; });
  return name;
}

/// Refuses a setting that the optimizer does not have, unless it is 0 or has its default.
detail::optimizer_settings settings_of(const rowpool_optimizer* optimizer);

/// Returns `body(optimizer)`, with the settings given.
template <class Body>
status with_settings(const rowpool_optimizer* optimizer, const Body& body) {
  const detail::optimizer_settings settings = settings_of(optimizer);
  status outcome;
  with_optimizer(optimizer->kind, [&](auto each) { outcome = body(settings.applied_to(each)); });
  return outcome;
}

inline backward_options options_of(const rowpool_backward_args* args) {
  const auto given = checked_or_zeros(args, "args");
  return {given.max_gradient, given.round_to_nearest == 0, given.seed,
          given.skip_finite_check == 0};
}

}  // namespace rowpool::c
