#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include <rowpool/lookup/detail/live/writer.hpp>
#include <rowpool/lookup/live_plan.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool {

ROWPOOL_COMPILED live_plan::live_plan(const std::shared_ptr<detail::live::state>& made)
    : state_(made),
      plan_(detail::internals::make<rowpool::plan>(
          std::shared_ptr<const detail::plan_state>(made, made->plan.get()))) {}

ROWPOOL_COMPILED std::vector<live_table> live_plan::tables() const {
  const std::lock_guard lock(state_->listing);
  return state_->tables;
}

ROWPOOL_COMPILED status live_plan::update(const any_executor& exec,
                                          std::span<const row_update> updates) const {
  return detail::live::writer(detail::device_of(exec), *state_).update(updates);
}

ROWPOOL_COMPILED status live_plan::swap(const any_executor& exec,
                                        std::span<const table_swap> swaps) const {
  return detail::live::writer(detail::device_of(exec), *state_).swap(swaps);
}

ROWPOOL_COMPILED result<bool> live_plan::is_settled(const any_executor& exec) const {
  return detail::live::writer(detail::device_of(exec), *state_).is_settled();
}

ROWPOOL_COMPILED status live_plan::settle(const any_executor& exec) const {
  return detail::live::writer(detail::device_of(exec), *state_).settle();
}

ROWPOOL_COMPILED result<live_plan> make_live_plan(const any_executor& exec,
                                                  std::vector<live_table> tables,
                                                  std::vector<feature> features) {
  const auto made =
      detail::live::make_state(detail::device_of(exec), std::move(tables), std::move(features));
  ROWPOOL_TRY(made.status());
  return detail::internals::make<live_plan>(*made);
}

ROWPOOL_COMPILED result<live_plan> make_live_plan(const any_executor& exec,
                                                  std::vector<live_table> tables) {
  const std::size_t count = tables.size();
  return make_live_plan(exec, std::move(tables), detail::one_feature_each(count));
}

}  // namespace rowpool
