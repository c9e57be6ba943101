#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "src/c/lookup.hpp"
#include "src/c/store.hpp"

namespace rp = rowpool;
using namespace rp::c;

struct rowpool_tiers {
  rp::storage::tiered_tables tables;
  rowpool_trainer model;
  rp::storage::schema schema;
};

struct rowpool_batch {
  rp::storage::batch held;
  /// A `rowpool_bags`, or one for each feature. They have the size of those that were prefetched,
  /// since the caller indexes and copies them by its own header.
  std::vector<std::byte> slots;
  std::size_t struct_size;
};

namespace {

rp::storage::tier_options options_of(const rowpool_tier_args* given_args) {
  rp::storage::tier_options made;
  if (given_args == nullptr) {
    return made;
  }
  const rowpool_tier_args args = checked(given_args, "args");
  if (!std::in_range<int>(args.batches)) {
    refuse("batches is ", args.batches, "; expected a few");
  }
  return rp::storage::tier_options{
      given_or(args.cache_rows, made.cache_rows),
      policy_of(args.policy),
      given_or(args.batch_indices, made.batch_indices),
      static_cast<int>(given_or(args.batches, made.batches)),
      enum_of<rp::storage::unseen_rows>(args.unseen),
      args.admit_count != 0 ? std::optional(admission_of(args.admit_count, args.admit_window))
                            : std::nullopt,
      args.host_cache_rows,
      args.waits_for_turn != 0};
}

const rp::storage::tiered_tables& tiered_of(const rowpool_tiers* tiers) {
  return require(tiers, "tiers")->tables;
}

}  // namespace

rowpool_status rowpool_tiers_create(const rowpool_executor* executor, rowpool_store* store,
                                    const rowpool_feature* features, size_t feature_count,
                                    const rowpool_tier_args* args, rowpool_tiers** tiers) {
  return guarded([&] {
    const rp::storage::schema& schema = require(store, "store")->rows->schema();
    require(tiers, "tiers");
    const auto converted = features_of(features, feature_count, schema.tables.size());
    const auto made =
        rp::storage::make_tiered(executor_of(executor), store->rows, converted, options_of(args))
            .value();
    *tiers = new rowpool_tiers{made, rowpool_trainer(made.model()), schema};
  });
}

void rowpool_tiers_destroy(rowpool_tiers* tiers) { delete tiers; }

const rowpool_trainer* rowpool_tiers_trainer(const rowpool_tiers* tiers) {
  return tiers != nullptr ? &tiers->model : nullptr;
}

rowpool_status rowpool_tiers_admit(const rowpool_executor* executor, rowpool_tiers* tiers,
                                   const rowpool_lookup_args* args, int64_t* rows) {
  return guarded([&] {
    const auto& tables = tiered_of(tiers);
    const lookup_arguments given(args, tables.forward());
    give(rows, (given.vbe ? tables.admit(executor_of(executor), given.input, *given.vbe)
                          : tables.admit(executor_of(executor), given.input))
                   .value());
  });
}

rowpool_status rowpool_prefetch(const rowpool_tiers* tiers, const rowpool_lookup_args* args,
                                rowpool_batch** batch) {
  return guarded([&] {
    const auto& tables = tiered_of(tiers);
    const lookup_arguments given(args, tables.forward());
    require(batch, "batch");
    auto held = given.vbe ? tables.prefetch(given.input, *given.vbe, given.options)
                          : tables.prefetch(given.input, given.options);
    const std::size_t bags = given.input.per_feature() ? tables.forward().features().size() : 1;
    const rowpool_bags* first = given.input.per_feature() ? args->feature_bags : args->bags;
    const std::size_t size = bags > 0 ? first->struct_size : sizeof *first;
    *batch = new rowpool_batch{std::move(held).value(), std::vector<std::byte>(bags * size), size};
  });
}

rowpool_status rowpool_batch_wait(rowpool_batch* batch, rowpool_lookup_args* args) {
  return guarded([&] {
    require(batch, "batch");
    check_structs(args, 1, "args");
    const rp::request input = batch->held.wait().value();
    const rp::bags& all = input.all();
    const std::size_t size = batch->struct_size;
    for (std::size_t f = 0; f < batch->slots.size() / size; ++f) {
      rowpool_bags own =
          input.per_feature()
              ? bags_of_slots(input.feature(static_cast<int>(f)))
              : bags_of_slots(
                    {.indices = all.indices, .offsets = all.offsets, .weights = all.weights});
      own.struct_size = size;
      std::memcpy(batch->slots.data() + f * size, &own, std::min(size, sizeof own));
    }
    const auto* slots = reinterpret_cast<const rowpool_bags*>(batch->slots.data());
    args->bags = input.per_feature() ? nullptr : slots;
    args->feature_bags = input.per_feature() ? slots : nullptr;
  });
}

void rowpool_batch_destroy(rowpool_batch* batch) { delete batch; }

rowpool_status rowpool_tiers_update(const rowpool_executor* executor, rowpool_tiers* tiers,
                                    const rowpool_batch* batch, const rowpool_grouping* grouping,
                                    const rowpool_optimizer* optimizer,
                                    const rowpool_backward_args* args) {
  return guarded([&] {
    const rp::grouping& rows = require(grouping, "grouping")->rows;
    const rp::backward_options options = options_of(args);
    const auto& tables = tiered_of(tiers);
    require(batch, "batch");
    return with_settings(optimizer, [&](const auto& settings) {
      return tables.update(executor_of(executor), batch->held, rows, settings, options);
    });
  });
}

rowpool_status rowpool_tiers_get_step(const rowpool_tiers* tiers, rowpool_training_step* step) {
  return guarded([&] {
    const auto& tables = tiered_of(tiers);
    require(step, "step");
    const rp::training_step found = tables.step().value();
    *step = {found.count, found.learning_rate};
  });
}

rowpool_status rowpool_tiers_set_step(rowpool_tiers* tiers, const rowpool_training_step* step) {
  return guarded([&] {
    const auto& tables = tiered_of(tiers);
    require(step, "step");
    return tables.set_step({step->count, step->learning_rate});
  });
}

rowpool_status rowpool_tiers_set_rows(rowpool_tiers* tiers, int32_t table, const int64_t* ids,
                                      const rowpool_table_view* weights, const float* state) {
  return guarded([&] {
    const auto& tables = tiered_of(tiers);
    const auto rows = view_of(weights, "weights");
    const auto* spec = state != nullptr ? table_in(tiers->schema, table) : nullptr;
    return tables.set_rows(table, ids_of(ids, static_cast<std::size_t>(rows.rows)), rows,
                           rp::view(state, rows.rows, spec != nullptr ? spec->state_columns : 0));
  });
}

rowpool_status rowpool_tiers_evict(rowpool_tiers* tiers, int32_t table,
                                   const rowpool_eviction* stale, int64_t* evicted) {
  return guarded([&] {
    const auto& tables = tiered_of(tiers);
    check_structs(stale, 1, "stale");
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
  return guarded([&] { return tiered_of(tiers).commit(); });
}

rowpool_status rowpool_tiers_get_statistics(const rowpool_tiers* tiers,
                                            rowpool_tier_statistics* statistics) {
  return guarded([&] {
    const auto& tables = tiered_of(tiers);
    check_structs(statistics, 1, "statistics");
    const auto [counts, cache_rows, rows_written, host_hits] = tables.statistics();
    const rowpool_tier_statistics all{statistics->struct_size,
                                      counts.batches,
                                      counts.requested,
                                      counts.distinct,
                                      counts.misses,
                                      counts.conflicts,
                                      counts.dirty_victims,
                                      cache_rows,
                                      rows_written,
                                      host_hits};
    std::memcpy(statistics, &all, std::min(all.struct_size, sizeof all));
  });
}

rowpool_status rowpool_tiers_snapshot(rowpool_tiers* tiers, rowpool_snapshot** snapshot) {
  return guarded([&] {
    const auto& tables = tiered_of(tiers);
    require(snapshot, "snapshot");
    *snapshot = new rowpool_snapshot(tables.snapshot().value());
  });
}
