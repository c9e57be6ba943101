#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "src/c/lookup_args.hpp"
#include "src/c/store.hpp"

namespace rp = rowpool;
using rp::c::guarded;
using rp::c::require;

struct rowpool_tiers {
  rp::storage::tiered_tables tables;
  rowpool_trainer model;
  rp::storage::schema schema;
};

struct rowpool_batch {
  rp::storage::batch held;
  std::vector<rowpool_bags> slots;  ///< One, or one for each feature.
};

namespace {

rp::result<rp::storage::tier_options> options_of(const rowpool_tier_args* args) {
  rp::storage::tier_options made;
  if (args == nullptr) {
    return made;
  }
  ROWPOOL_TRY(rp::c::check_structs(args, 1, "args"));
  if (args->policy != ROWPOOL_CACHE_FREQUENCY && args->policy != ROWPOOL_CACHE_LRU) {
    return rp::c::invalid("policy is ", args->policy, "; expected an enumerator");
  }
  if (!std::in_range<int>(args->batches)) {
    return rp::c::invalid("batches is ", args->batches, "; expected a few");
  }
  const auto given_or = [](std::int64_t given, std::int64_t usual) {
    return given != 0 ? given : usual;
  };
  return rp::storage::tier_options{
      given_or(args->cache_rows, made.cache_rows),
      args->policy == ROWPOOL_CACHE_LRU ? rp::cache::policy::lru : rp::cache::policy::frequency,
      given_or(args->batch_indices, made.batch_indices),
      static_cast<int>(given_or(args->batches, made.batches)),
      rp::c::enum_of<rp::storage::unseen_rows>(args->unseen)};
}

rowpool_bags in_c(const rp::feature_bags& given) {
  rowpool_bags made{sizeof(rowpool_bags),
                    rp::c::ints_of(given.indices),
                    rp::c::ints_of(given.offsets),
                    rp::c::ints_of(given.lengths),
                    given.length ? 1 : 0,
                    given.length.value_or(0),
                    given.weights.empty() ? nullptr : given.weights.data()};
  rp::c::mark_as_slots(made);
  return made;
}

template <class T>
std::optional<T> if_given(const T* value) {
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

/// Runs `body(tiered tables)`.
template <class Body>
rowpool_status with_tiers(const rowpool_tiers* tiers, const Body& body) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(tiers, "tiers"));
    return body(tiers->tables);
  });
}

using tiered = const rp::storage::tiered_tables&;

}  // namespace

rowpool_status rowpool_tiers_create(const rowpool_executor* executor, rowpool_store* store,
                                    const rowpool_feature* features, size_t feature_count,
                                    const rowpool_tier_args* args, rowpool_tiers** tiers) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(store, "store"));
    ROWPOOL_TRY(require(tiers, "tiers"));
    const rp::storage::schema& schema = store->rows->schema();
    const auto converted = rp::c::features_of(features, feature_count, schema.tables.size());
    ROWPOOL_TRY(converted.status());
    const auto options = options_of(args);
    ROWPOOL_TRY(options.status());
    const auto& exec = rp::c::executor_of(executor);
    const auto made = rp::storage::make_tiered(exec, store->rows, *converted, *options);
    ROWPOOL_TRY(made.status());
    *tiers = new rowpool_tiers{
        *made, {made->model(), {made->forward(), made->forward().describe()}}, schema};
    return {};
  });
}

void rowpool_tiers_destroy(rowpool_tiers* tiers) { delete tiers; }

const rowpool_trainer* rowpool_tiers_trainer(const rowpool_tiers* tiers) {
  return tiers != nullptr ? &tiers->model : nullptr;
}

rowpool_status rowpool_prefetch(const rowpool_tiers* tiers, const rowpool_lookup_args* args,
                                rowpool_batch** batch) {
  return with_tiers(tiers, [&](tiered tables) -> rp::status {
    ROWPOOL_TRY(rp::c::check_structs(args, 1, "args"));
    ROWPOOL_TRY(require(batch, "batch"));
    const std::size_t features = tables.forward().features().size();
    const auto input = rp::c::request_of(*args, features);
    ROWPOOL_TRY(input.status());
    const rp::lookup_options options = rp::c::options_of(*args, features);
    auto made = args->vbe != nullptr ? tables.prefetch(*input, rp::c::part_of(*args), options)
                                     : tables.prefetch(*input, options);
    ROWPOOL_TRY(made.status());
    *batch = new rowpool_batch{std::move(*made),
                               std::vector<rowpool_bags>(input->per_feature() ? features : 1)};
    return {};
  });
}

rowpool_status rowpool_batch_wait(rowpool_batch* batch, rowpool_lookup_args* args) {
  return guarded([&]() -> rp::status {
    ROWPOOL_TRY(require(batch, "batch"));
    ROWPOOL_TRY(rp::c::check_structs(args, 1, "args"));
    const rp::result<rp::request> input = batch->held.wait();
    ROWPOOL_TRY(input.status());
    const rp::bags& all = input->all();
    for (int f = 0; f < std::ssize(batch->slots); ++f) {
      batch->slots.data()[f] =
          in_c(input->per_feature()
                   ? input->feature(f)
                   : rp::feature_bags{
                         .indices = all.indices, .offsets = all.offsets, .weights = all.weights});
    }
    args->bags = input->per_feature() ? nullptr : batch->slots.data();
    args->feature_bags = input->per_feature() ? batch->slots.data() : nullptr;
    return {};
  });
}

void rowpool_batch_destroy(rowpool_batch* batch) { delete batch; }

rowpool_status rowpool_tiers_update(const rowpool_executor* executor, rowpool_tiers* tiers,
                                    const rowpool_batch* batch, const rowpool_grouping* grouping,
                                    const rowpool_optimizer* optimizer,
                                    const rowpool_backward_args* args) {
  const auto update = [&](const auto& exec, const rp::backward_options& options) -> rp::status {
    ROWPOOL_TRY(require(tiers, "tiers"));
    ROWPOOL_TRY(require(batch, "batch"));
    return rp::c::with_settings(optimizer, [&](const auto& settings) {
      return tiers->tables.update(exec, batch->held, grouping->rows, settings, options);
    });
  };
  return rp::c::backward(executor, grouping, args, update);
}

rowpool_status rowpool_tiers_get_step(const rowpool_tiers* tiers, rowpool_training_step* step) {
  return with_tiers(tiers, [&](tiered tables) -> rp::status {
    ROWPOOL_TRY(require(step, "step"));
    const rp::result<rp::training_step> found = tables.step();
    ROWPOOL_TRY(found.status());
    *step = {found->count, found->learning_rate};
    return {};
  });
}

rowpool_status rowpool_tiers_set_step(rowpool_tiers* tiers, const rowpool_training_step* step) {
  return with_tiers(tiers, [&](tiered tables) -> rp::status {
    ROWPOOL_TRY(require(step, "step"));
    return tables.set_step({step->count, step->learning_rate});
  });
}

rowpool_status rowpool_tiers_set_rows(rowpool_tiers* tiers, int32_t table, const int64_t* ids,
                                      const rowpool_table_view* weights, const float* state) {
  return with_tiers(tiers, [&](tiered tables) -> rp::status {
    const auto rows = rp::c::view_of(weights, "weights");
    ROWPOOL_TRY(rows.status());
    const auto given = rp::c::ids_of(ids, static_cast<std::size_t>(rows->rows));
    ROWPOOL_TRY(given.status());
    const auto* spec = state != nullptr ? rp::c::table_in(tiers->schema, table) : nullptr;
    return tables.set_rows(table, *given, *rows,
                           rp::view(state, rows->rows, spec != nullptr ? spec->state_columns : 0));
  });
}

rowpool_status rowpool_tiers_evict(rowpool_tiers* tiers, int32_t table,
                                   const rowpool_eviction* stale, int64_t* evicted) {
  return with_tiers(tiers, [&](tiered tables) -> rp::status {
    ROWPOOL_TRY(rp::c::check_structs(stale, 1, "stale"));
    const auto count = tables.evict(
        table, {if_given(stale->older_than), if_given(stale->count_below),
                if_given(stale->count_decay).value_or(1), if_given(stale->norm_below)});
    if (count && evicted != nullptr) {
      *evicted = *count;
    }
    return count.status();
  });
}

rowpool_status rowpool_tiers_commit(rowpool_tiers* tiers) {
  return with_tiers(tiers, [](tiered tables) { return tables.commit(); });
}

rowpool_status rowpool_tiers_get_statistics(const rowpool_tiers* tiers,
                                            rowpool_tier_statistics* statistics) {
  return with_tiers(tiers, [&](tiered tables) -> rp::status {
    ROWPOOL_TRY(rp::c::check_structs(statistics, 1, "statistics"));
    const auto [counts, cache_rows, rows_written] = tables.statistics();
    *statistics = {statistics->struct_size, counts.batches, counts.requested,
                   counts.distinct,         counts.misses,  counts.conflicts,
                   counts.dirty_victims,    cache_rows,     rows_written};
    return {};
  });
}

rowpool_status rowpool_tiers_snapshot(rowpool_tiers* tiers, rowpool_snapshot** snapshot) {
  return with_tiers(tiers, [&](tiered tables) -> rp::status {
    ROWPOOL_TRY(require(snapshot, "snapshot"));
    return rp::c::hand_over(tables.snapshot(), snapshot);
  });
}
