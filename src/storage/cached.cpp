#include <rowpool/backend/detail/run_pass.hpp>
#include <rowpool/backend/detail/workspace_allocator.hpp>
#include <rowpool/cache.hpp>
#include <rowpool/core/detail/overlap.hpp>
#include <rowpool/formats/detail/table_arrays.hpp>
#include <rowpool/lookup/detail/lookup_checks.hpp>
#include <rowpool/lookup/detail/request_extent.hpp>
#include <rowpool/storage/cached.hpp>
#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/fetch_passes.hpp>

#include "src/storage/tiers/table_groups.hpp"
#include "src/support/catching.hpp"

namespace rowpool::storage {
namespace detail {

class cached_state {
 public:
  cached_state(std::shared_ptr<device> home, int number, std::int64_t batch_indices)
      : home_(std::move(home)), number_(number), batch_indices_(batch_indices) {}
  cached_state(const cached_state&) = delete;
  cached_state& operator=(const cached_state&) = delete;

  ~cached_state() {
    // A stream that is being captured would only record the flush.
    const auto queue = home_->is_capturing() ? home_->open_queue() : home_;
    if (is_ready_ && queue && flush(**queue)) {
      std::ignore = (*queue)->wait();
    }
  }

  /// Makes the caches, and returns the tables as they lie in those.
  result<std::vector<trained_table>> start(std::span<const trained_table> tables,
                                           std::span<const feature> features,
                                           const cache_options& options) {
    schema records;
    for (const trained_table& each : tables) {
      records.tables.push_back({.rows = each.weights().rows,
                                .width = each.weights().width,
                                .layout = with_scales_inside(each.weights().layout),
                                .state_columns = each.is_frozen() ? 0 : each.state().shape[1]});
    }
    const auto groups =
        group_tables(records, {options.cache_rows, options.policy, options.batch_indices, 1});
    ROWPOOL_TRY(groups.status());
    std::vector<trained_table> cached(tables.begin(), tables.end());
    std::vector<route> by_table(tables.size());
    for (const table_group& group : *groups) {
      for (const table_group::member& each : group.members) {
        by_table.data()[each.table] = {static_cast<std::int32_t>(caches_.size()),
                                       each.first_key,
                                       tables.data()[each.table].weights().rows - 1,
                                       {},
                                       false};
      }
      ROWPOOL_TRY(add_cache(group, options.policy, cached));
    }
    for (const feature& each : features) {
      routes_.emplace_back(by_table.data()[each.table]).rules = id_rules::of(each);
    }
    const result<std::int64_t> room = cache::workspace_bytes(*home_, batch_indices_);
    ROWPOOL_TRY(room.status());
    const std::size_t size = to_size(batch_indices_);
    ROWPOOL_TRY(allocate([&](workspace_allocator& parts) {
      const auto longs = [&] {
        return std::span(parts.allocate<std::int64_t>(batch_indices_), size);
      };
      const auto ints = [&] {
        return std::span(parts.allocate<std::int32_t>(batch_indices_), size);
      };
      keys_ = longs();
      distinct_ = {longs(), parts.allocate<std::int64_t>(1), ints()};
      placed_ = {ints(), longs(), ints(), longs(), parts.allocate<std::int64_t>(1)};
      workspace_ = {parts.allocate<std::byte>(*room), to_size(*room)};
      sent_routes_ = parts.allocate<route>(std::ssize(routes_));
    }));
    ROWPOOL_TRY(home_->copy_and_wait(sent_routes_, routes_.data(), routes_.size() * sizeof(route)));
    is_ready_ = true;
    return cached;
  }

  status fetch(const device& on, const plan& forward, const request& input,
               const vbe_part* part) const {
    lookup_job job{lookup_kind::sequence, internals::state_of(forward).get(), &input, part, {}, {}};
    ROWPOOL_TRY(check_device(on));
    ROWPOOL_TRY(part != nullptr ? check_vbe(job) : status{});
    ROWPOOL_TRY(check_request(job));
    if (const std::int64_t indices = extent_of(job).indices; indices > batch_indices_) {
      return invalid("the request has ", indices, " indices; cache_options::batch_indices is ",
                     batch_indices_);
    }
    for (int f = 0; f < (input.per_feature() ? std::ssize(routes_) : 1); ++f) {
      const index_span indices =
          input.per_feature() ? input.feature(f).indices : input.all().indices;
      ROWPOOL_TRY(on.check_reach("indices", indices.empty() ? nullptr : indices.data()));
    }
    ROWPOOL_TRY(input.per_feature() || input.all().offsets.empty()
                    ? status{}
                    : on.check_reach("offsets", input.all().offsets.data()));
    for (std::int32_t c = 0; c < std::ssize(caches_); ++c) {
      const result<std::size_t> listed = list_keys(on, job, c);
      ROWPOOL_TRY(listed ? fetch_listed(on, caches_[to_size(c)], *listed) : listed.status());
    }
    return {};
  }

  status flush(const device& on) const {
    ROWPOOL_TRY(check_device(on));
    for (const one_cache& each : caches_) {
      ROWPOOL_TRY(run_pass(
          on, write_back{{each.is_trained ? each.rows.slots.rows : 0, each.rows.slots.stride},
                         each.rows,
                         0,
                         false}));
    }
    return {};
  }

  result<cache::statistics> statistics(const device& on) const {
    ROWPOOL_TRY(check_device(on));
    ROWPOOL_TRY(on.check_can_wait("reading statistics"));
    cache::statistics all;
    for (const one_cache& each : caches_) {
      cache::statistics own;
      ROWPOOL_TRY(on.copy_and_wait(&own, each.directory.statistics, sizeof own));
      all = {own.batches, all.requested + own.requested, all.distinct + own.distinct,
             all.misses + own.misses, all.conflicts + own.conflicts};
    }
    return all;
  }

 private:
  struct one_cache {
    cache::directory directory;
    backed_slots rows;
    std::int64_t keys;
    bool is_trained;
  };

  status check_device(const device& on) const {
    const result<queue_ref> queue = on.queue();
    return queue ? check_same_device("the cache", number_, queue->number) : queue.status();
  }

  /// Calls `divide` to measure, and again to hand out zeroed memory.
  status allocate(const std::function<void(workspace_allocator&)>& divide) {
    workspace_allocator parts;
    divide(parts);
    const std::size_t bytes = to_size(parts.bytes());
    const result<shared_bytes> made = home_->allocate(bytes, allocation::zeroed_huge);
    ROWPOOL_TRY(about(made.status(), "the cache"));
    parts = workspace_allocator({memory_.emplace_back(*made).get(), bytes});
    divide(parts);
    return {};
  }

  [[nodiscard]] backing_table backing_of(const trained_table& table, std::int64_t first_key,
                                         const table_spec& record) const {
    const auto arrays = arrays_of(table.weights());
    const auto offsets = offsets_inside(table.weights());
    const byte_rows state{reinterpret_cast<std::byte*>(table.state().data), table.weights().rows,
                          4 * record.state_columns, 4 * table.state().strides[0]};
    const auto at = [&](const byte_rows& rows, std::int64_t offset) {
      return backing_array{
          rows, offset,
          home_->is_host() ? rows.bytes : grain_of(rows.data, rows.stride, rows.bytes, offset)};
    };
    return {first_key,
            !table.is_frozen(),
            {at(arrays[0], offsets[0]), at(arrays[1], offsets[1]), at(arrays[2], offsets[2]),
             at(state, record.state_offset())}};
  }

  /// Replaces the group's `tables` by views of the new cache.
  status add_cache(const table_group& group, cache::policy policy,
                   std::span<trained_table> tables) {
    const table_spec& record = group.record;
    const std::int64_t slots =
        round_up(std::max<std::int64_t>(group.cache_rows, 1), cache::ways) + group.pad_rows;
    const std::int64_t stride = round_up(record.record_bytes(), 16);
    const std::int64_t directory_bytes = cache::directory_bytes(group.cache_rows, policy).value();
    const auto members = std::ssize(group.members);
    std::byte* directory = nullptr;
    backed_slots rows{};
    ROWPOOL_TRY(allocate([&](workspace_allocator& parts) {
      directory = parts.allocate<std::byte>(directory_bytes);
      rows = {parts.allocate<backing_table>(members),
              members,
              {parts.allocate<std::byte>(slots * stride), slots, stride, stride},
              parts.allocate<std::int64_t>(slots),
              parts.allocate<std::int64_t>(slots),
              parts.allocate<std::int32_t>(group.keys)};
    }));
    std::vector<backing_table> backing;
    for (const table_group::member& each : group.members) {
      trained_table& table = tables.data()[each.table];
      backing.push_back(backing_of(table, each.first_key, record));
      mutable_table_view weights(rows.slots.data, table.weights().rows > 0 ? slots : 0,
                                 record.width, record.layout);
      weights.row_stride = stride;
      weights = weights.rows > 0 ? weights.with_remap(remap_by_array(
                                       index_span(rows.map + each.first_key, table.weights().rows)))
                                 : weights;
      auto* state = reinterpret_cast<float*>(rows.slots.data + record.state_offset());
      table = train::in_slots(
          table.is_frozen()
              ? trained_table::frozen(weights)
              : trained_table(weights, view(state, weights.rows, record.state_columns, stride / 4)),
          rows.ids);
    }
    caches_.push_back(
        {cache::place_directory({directory, to_size(directory_bytes)}, group.cache_rows, policy)
             .value(),
         rows, group.keys, std::ranges::any_of(backing, &backing_table::is_trained)});
    ROWPOOL_TRY(run_pass(*home_, unmap_rows{{group.keys}, rows.map}));
    return home_->copy_and_wait(const_cast<backing_table*>(rows.tables), backing.data(),
                                backing.size() * sizeof(backing_table));
  }

  /// Returns how many keys it has listed, of which some may be `cache::none`.
  result<std::size_t> list_keys(const device& on, const lookup_job& job,
                                std::int32_t number) const {
    const request& input = *job.request;
    if (!input.per_feature()) {
      const bags& all = input.all();
      const std::int64_t count = routes_.empty() ? 0 : all.indices.size();
      ROWPOOL_TRY(run_pass(on, list_wanted{{count},
                                           sent_routes_,
                                           std::ssize(routes_),
                                           number,
                                           all.indices,
                                           all.offsets,
                                           job.vbe != nullptr ? *job.vbe : vbe_part(),
                                           job.batch,
                                           keys_.data()}));
      return to_size(count);
    }
    std::int64_t listed = 0;
    for (int f = 0; f < std::ssize(routes_); ++f) {
      if (const index_span indices = input.feature(f).indices;
          routes_[to_size(f)].cache == number) {
        ROWPOOL_TRY(run_pass(on, list_wanted{{indices.size()},
                                             sent_routes_ + f,
                                             1,
                                             number,
                                             indices,
                                             {},
                                             {},
                                             0,
                                             keys_.data() + listed}));
        listed += indices.size();
      }
    }
    return to_size(listed);
  }

  status fetch_listed(const device& on, const one_cache& own, std::size_t count) const {
    const std::int64_t ways = own.directory.slots();
    const std::int64_t cost = own.rows.slots.stride;
    ROWPOOL_TRY(run_pass(on, write_back{{own.rows.slots.rows - ways, 0}, own.rows, ways, true}));
    const cache::distinct_keys distinct{distinct_.keys.first(count), distinct_.count,
                                        distinct_.counts.first(count)};
    ROWPOOL_TRY(cache::unique(on, keys_.first(count), distinct, workspace_,
                              std::max<std::int64_t>(own.keys - 1, 0)));
    ROWPOOL_TRY(cache::detail::populate(on, own.directory, distinct, placed_,
                                        {.workspace = workspace_}, {.keeps_time = true}));
    return run_pass(on, fetch_rows{{static_cast<std::int64_t>(count), cost},
                                   own.rows,
                                   placed_.miss_count,
                                   placed_.missed_keys.data(),
                                   placed_.missed_slots.data()});
  }

  std::shared_ptr<device> home_;
  int number_;
  std::int64_t batch_indices_;
  bool is_ready_ = false;
  std::vector<shared_bytes> memory_;
  std::vector<one_cache> caches_;
  std::vector<route> routes_;

  // These are in the executor's memory, and serve each cache in turn.
  route* sent_routes_ = nullptr;
  std::span<std::int64_t> keys_;
  cache::distinct_keys distinct_;
  cache::placement placed_;
  std::span<std::byte> workspace_;
};

namespace {

/// Each table has slots of its own, so a frozen one would not see another's updates.
status check_frozen_apart(std::span<const trained_table> tables) {
  const auto rows_of = [&](std::size_t t) {
    const table_view& rows = tables[t].weights();
    return strided_bytes(t, rows.data, rows.rows, row_bytes(rows.layout, rows.width),
                         rows.row_stride);
  };
  std::vector<strided_bytes> trained;
  for (std::size_t t = 0; t < tables.size(); ++t) {
    if (!tables[t].is_frozen()) {
      trained.push_back(rows_of(t));
    }
  }
  for (std::size_t t = 0; !trained.empty() && t < tables.size(); ++t) {
    if (tables[t].is_frozen()) {
      std::vector<strided_bytes> all = trained;
      all.push_back(rows_of(t));
      if (const auto found = find_overlap(std::move(all)); found && found->first != found->second) {
        return invalid("tables ", found->first, " and ", found->second,
                       " have the same rows; expected one table that features share");
      }
    }
  }
  return {};
}

}  // namespace
}  // namespace detail

using namespace detail;

result<cached_tables> make_cached(const any_executor& exec,
                                  const std::vector<trained_table>& tables,
                                  const std::vector<feature>& features,
                                  const cache_options& options) {
  return catching([&]() -> result<cached_tables> {
    for (std::size_t t = 0; t < tables.size(); ++t) {
      const auto& own = internals::state_of(tables[t]);
      if (tables[t].weights().remap.kind != remap_kind::none || own.changes || own.hashed ||
          own.slot_ids != nullptr) {
        return invalid("table ", t,
                       " is remapped, hashed, tracked or cached already; expected plain rows");
      }
    }
    // It makes every check that the tables would get without a cache.
    ROWPOOL_TRY(make_trainer(exec, tables, features).status());
    ROWPOOL_TRY(check_frozen_apart(tables));
    // The host's scheduler need not outlive the tables.
    const auto home =
        device_of(exec).is_host() ? device_of(exec).open_queue() : device_of(exec).bind();
    const auto queue = home ? (*home)->queue() : home.status();
    ROWPOOL_TRY(queue.status());
    const std::shared_ptr<cached_state> state(
        new cached_state(*home, queue->number, options.batch_indices), delete_in_parent());
    auto cached = state->start(tables, features, options);
    const result<trainer> model =
        cached ? make_trainer(exec, std::move(*cached), features) : cached.status();
    ROWPOOL_TRY(model.status());
    return internals::make<cached_tables>(state, *model);
  });
}

status cached_tables::fetch(const any_executor& exec, const request& input) const {
  return state_->fetch(device_of(exec), forward(), input, nullptr);
}

status cached_tables::fetch(const any_executor& exec, const request& input,
                            const vbe_part& part) const {
  return state_->fetch(device_of(exec), forward(), input, &part);
}

status cached_tables::flush(const any_executor& exec) const {
  return state_->flush(device_of(exec));
}

result<cache::statistics> cached_tables::statistics(const any_executor& exec) const {
  return state_->statistics(device_of(exec));
}

}  // namespace rowpool::storage
