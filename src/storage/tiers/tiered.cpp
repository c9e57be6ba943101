// The public face of the engine.

#include <rowpool/lookup/detail/lookup_checks.hpp>
#include <rowpool/lookup/detail/request_extent.hpp>
#include <rowpool/storage/detail/tiers_access.hpp>

#include "src/storage/tiers/engine.hpp"

namespace rowpool::storage {

using namespace detail;

result<tiered_tables> make_tiered(const any_executor& exec, const std::shared_ptr<row_store>& store,
                                  const std::vector<feature>& features,
                                  const tier_options& options) {
  return catching([&] { return engine::make(exec, store, features, options); });
}

tiered_tables::tiered_tables(std::shared_ptr<engine> tiers, trainer slots)
    : engine_(std::move(tiers)), model_(std::move(slots)) {
  // Nobody else has the new plan yet.
  const_cast<plan_state*>(internals::state_of(forward()).get())->slots = engine_->held();
}

result<request> batch::wait() const {
  if (!state_) {
    return invalid("the batch is a placeholder; expected one from prefetch()");
  }
  ROWPOOL_TRY(state_->owner->wait(*state_));
  return internals::make<request>(state_->input.with_slots(), state_);
}

result<batch> tiered_tables::prefetch(const request& input, const lookup_options& options) const {
  return start(input, nullptr, options);
}

result<batch> tiered_tables::prefetch(const request& input, const vbe_part& part,
                                      const lookup_options& options) const {
  return start(input, &part, options);
}

/// A request is checked as for a sequence lookup, which also has only the request to go by.
result<batch> tiered_tables::start(const request& input, const vbe_part* part,
                                   const lookup_options& options) const {
  lookup_job job{
      lookup_kind::sequence, internals::state_of(forward()).get(), &input, part, {}, options};
  ROWPOOL_TRY(check_options(options, job.shape().feature_count()));
  ROWPOOL_TRY(part != nullptr ? check_vbe(job) : status{});
  ROWPOOL_TRY(check_request(job));
  if (const result<std::int64_t> held = engine_->held()->batch_of(input);
      input.has_slots() || (held && *held != 0)) {
    return invalid("the request has the slots of a batch; expected ids");
  }
  if (const std::int64_t indices = extent_of(job).indices;
      indices > engine_->options().batch_indices) {
    return invalid("the request has ", indices, " indices; tier_options::batch_indices is ",
                   engine_->options().batch_indices);
  }
  const result<batch_state*> state = engine_->reserve();
  ROWPOOL_TRY(state.status());
  batch made;
  made.state_.reset(*state, [](batch_state* done) { done->owner->release(*done); });
  ROWPOOL_TRY(engine_->prefetch(**state, job));
  return made;
}

result<std::int64_t> tiered_tables::admit(const any_executor& exec, const request& input) const {
  return catching([&] {
    return engine_->admit(device_of(exec), *internals::state_of(forward()), input, nullptr);
  });
}

result<std::int64_t> tiered_tables::admit(const any_executor& exec, const request& input,
                                          const vbe_part& part) const {
  return catching([&] {
    return engine_->admit(device_of(exec), *internals::state_of(forward()), input, &part);
  });
}

status tiered_tables::apply(const any_executor& exec, const batch& held, const grouping& grouping,
                            const train::erased_optimizer& optimizer,
                            const backward_options& options) const {
  if (!held.state_ || held.state_->owner != engine_) {
    return invalid("the batch is not one of these tables'; expected one from their prefetch()");
  }
  const auto& grouped = internals::state_of(grouping);
  const bool has_indices = grouped.all.positions > 0 && !forward().features().empty();
  if (grouped.trainer != internals::state_of(model_) ||
      grouped.all.kind == train::gradient_kind::dense ||
      (has_indices && grouped.batch != held.state_->number)) {
    return invalid(
        "the grouping is not of this batch; expected one of model() and of the request from its "
        "wait()");
  }
  ROWPOOL_TRY(check_optimizer_name(engine_->store().schema(), optimizer.name));
  return engine_->update(*held.state_, [&](training_step* step) {
    return train::run_update(device_of(exec), grouping, optimizer, step, options, true);
  });
}

result<training_step> tiered_tables::step() const { return engine_->step(); }
status tiered_tables::set_step(const training_step& step) const { return engine_->set_step(step); }

status tiered_tables::set_rows(int table, std::span<const std::int64_t> ids,
                               const table_view& weights, tensor_view<const float, 2> state) const {
  ROWPOOL_TRY(check_table_number(engine_->store().schema(), table));
  const table_spec& spec = spec_of(engine_->store().schema(), table);
  const std::array<record_part, 2> parts{{{0, weights, spec.layout, spec.width},
                                          {spec.state_offset(), state, {}, spec.state_columns}}};
  return engine_->overwrite(table, ids, std::span(parts).first(state.shape[1] != 0 ? 2 : 1));
}

result<std::int64_t> tiered_tables::evict(int table, const eviction& stale) const {
  return engine_->evict(table, stale);
}

status tiered_tables::commit() const {
  return engine_->drain(
      [](store_lease& store, const training_step& step) { return store.commit(step); });
}

result<snapshot> tiered_tables::snapshot() const {
  storage::snapshot made(nullptr, engine_->options().unseen);
  made.live_ = engine_;
  ROWPOOL_TRY(engine_->drain([&](store_lease& store, const training_step& step) {
    const auto rows = store.snapshot(step);
    made.rows_ = rows ? *rows : nullptr;
    return rows.status();
  }));
  return made;
}

tier_statistics tiered_tables::statistics() const { return engine_->statistics(); }

status tiers_access::update(const tiered_tables& tables, const any_executor& exec,
                            const batch& held, const grouping& grouping,
                            const train::erased_optimizer& optimizer,
                            const backward_options& options) {
  return tables.apply(exec, held, grouping, optimizer, options);
}

status tiers_access::restore(const tiered_tables& tables, int table,
                             std::span<const std::int64_t> ids,
                             std::span<const std::byte> records) {
  return tables.engine_->restore(table, ids, records);
}

result<std::int64_t> tiers_access::count_rows(const tiered_tables& tables, int table) {
  return tables.engine_->count_rows(table);
}

result<std::int64_t> tiers_access::refresh(const tiered_tables& tables) {
  return tables.engine_->refresh();
}

std::int64_t tiers_access::decays(const tiered_tables& tables, int table) {
  return tables.engine_->decays(table);
}

status tiers_access::set_decays(const tiered_tables& tables, int table, std::int64_t count) {
  return tables.engine_->set_decays(table, count);
}

}  // namespace rowpool::storage
