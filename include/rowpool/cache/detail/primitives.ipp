#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/cache/detail/call.hpp>
#include <rowpool/cache/detail/rows.ipp>
#include <rowpool/cache/primitives.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool::cache {

namespace detail {

inline status mark(const any_executor& exec, const directory& cache,
                   std::span<const std::int32_t> slots, const std::int64_t* count,
                   mark_ways::change what) {
  call op(device_of(exec));
  op.admit(cache);
  const std::int64_t size = std::ssize(slots);
  // On one thread of the host, where a slot may then repeat.
  op.run(
      mark_ways{{size, 0}, cache, op.array("slots", slots, size), op.first_of(size, count), what});
  return op.finish();
}

ROWPOOL_COMPILED status compact_values(const any_executor& exec, index_span values, index_span mask,
                                       index_span kept, std::int64_t* kept_count,
                                       std::span<std::byte> workspace, const std::int64_t* count) {
  call op(device_of(exec), workspace);
  const std::int64_t size = values.size();
  op.require(mask.size() == size, "mask has ", mask.size(), " entries; expected ", size,
             ", one for each value");
  op.require(kept.size() >= size, "kept has ", kept.size(), " entries; expected at least ", size);
  op.read("values", values);
  op.read("mask", mask);
  op.admit_array("kept", kept.data(), size, kept.element_bytes(), access::write);
  op.pointer("kept_count", kept_count);
  const for_sums sums = op.allocate_scratch(size).sums;
  op.run(count_kept{sums, mask, op.first_of(size, count)});
  op.run(move_kept{{size + 1, 24}, values, sums.sums, const_cast<void*>(kept.data()), kept_count});
  return op.finish();
}

}  // namespace detail

ROWPOOL_COMPILED result<std::int64_t> workspace_bytes(const any_executor& exec,
                                                      std::int64_t entries) {
  detail::call largest(detail::device_of(exec));
  largest.allocate_scratch(entries);
  return largest.bytes_allocated();
}

ROWPOOL_COMPILED status linearize(const any_executor& exec, std::span<const key_range> ranges,
                                  const bags& input, std::span<std::int64_t> keys,
                                  index_span first_bags) {
  const std::int64_t features = std::ssize(ranges);
  const std::int64_t count = std::max<std::int64_t>(input.offsets.size() - 1, 0);
  const std::int64_t batch = features > 0 ? count / features : 0;
  if (first_bags.empty() ? batch * features != count : first_bags.size() != features + 1) {
    return detail::invalid("there are ", count, " bags and ", first_bags.size(), " first_bags; ",
                           features, " features need a multiple of that, or ", features + 1);
  }
  detail::call op(detail::device_of(exec));
  op.read("indices", input.indices);
  op.read("offsets", input.offsets);
  op.read("first_bags", first_bags);
  const std::int64_t size = input.indices.size();
  op.run(detail::make_keys{{size, 32},
                           op.array("ranges", ranges, features),
                           features,
                           input.indices,
                           input.offsets,
                           {},
                           first_bags,
                           batch,
                           op.array("keys", keys, size)});
  return op.finish();
}

ROWPOOL_COMPILED status linearize(const any_executor& exec, std::span<const key_range> ranges,
                                  index_span tables, index_span indices,
                                  std::span<std::int64_t> keys) {
  detail::call op(detail::device_of(exec));
  const std::int64_t size = indices.size();
  op.require(tables.size() == size, "tables has ", tables.size(), " entries; expected ", size,
             ", one for each index");
  op.read("indices", indices);
  op.read("tables", tables);
  op.run(detail::make_keys{{size, 32},
                           op.array("ranges", ranges, std::ssize(ranges)),
                           std::ssize(ranges),
                           indices,
                           {},
                           tables,
                           {},
                           0,
                           op.array("keys", keys, size)});
  return op.finish();
}

ROWPOOL_COMPILED status unique(const any_executor& exec, std::span<const std::int64_t> keys,
                               const distinct_keys& out, std::span<std::byte> workspace,
                               std::int64_t largest) {
  using namespace detail;
  call op(device_of(exec), workspace);
  op.require(largest >= 0, "largest is ", largest, "; expected 0 or more");
  const std::int64_t size = std::ssize(keys);
  op.array("keys", keys, size);
  op.array("the distinct keys", out.keys, size);
  op.pointer("count", out.count);
  std::int32_t* counts = op.optional_array("counts", out.counts, size);
  std::int32_t* inverse = op.optional_array("inverse", out.inverse, size);
  std::int32_t* order = op.optional_array("order", out.order, size);
  const call::scratch scratch = op.allocate_scratch(size);
  const sort_arrays& room = scratch.sorting.room;

  const list_keys listing{{size, 24}, keys, room, largest};
  op.run(listing);
  op.run(sort_keys{room, size, listing.bits()});
  op.run(count_runs{scratch.sums, room.sorted_keys});
  op.run(list_runs{
      {size + 1, 48}, room, scratch.sums.sums, out.keys.data(), out.count, inverse, order});
  op.run(measure_runs{{counts != nullptr ? size : 0, 24}, room, scratch.sums.sums, counts});
  return op.finish();
}

ROWPOOL_COMPILED status lookup(const any_executor& exec, const directory& cache,
                               std::span<const std::int64_t> keys, std::span<std::int32_t> slots,
                               const std::int64_t* count) {
  detail::call op(detail::device_of(exec));
  op.admit(cache);
  const std::int64_t size = std::ssize(keys);
  op.run(detail::find_slots{{size, 128},
                            cache,
                            op.array("keys", keys, size),
                            op.first_of(size, count),
                            op.array("slots", slots, size)});
  return op.finish();
}

ROWPOOL_COMPILED status populate(const any_executor& exec, const directory& cache,
                                 const distinct_keys& batch, const placement& out,
                                 const populate_options& options) {
  return detail::populate(exec, cache, batch, out, options, {});
}

ROWPOOL_COMPILED status detail::populate(const any_executor& exec, const directory& cache,
                                         const distinct_keys& batch, const placement& out,
                                         const populate_options& options, const key_rules& rules) {
  call op(device_of(exec), options.workspace);
  const std::int64_t size = std::ssize(batch.keys);
  op.require(size < most_slots, "there are ", size, " keys; expected fewer than ", most_slots);
  op.admit(cache);
  op.array("missed_keys", out.missed_keys, size);
  op.array("missed_slots", out.missed_slots, size);
  op.array("victims", out.victims, size);
  op.pointer("miss_count", out.miss_count);
  const call::scratch scratch = op.allocate_scratch(size, cache.sets);
  const batch_to_place all{{size, 128},
                           cache,
                           op.array("keys", batch.keys, size, access::read),
                           op.optional_array("counts", batch.counts, size, access::read),
                           op.first_of(size, batch.count),
                           static_cast<std::uint32_t>(options.time),
                           options.lock,
                           rules,
                           op.array("slots", out.slots, size),
                           scratch.outcomes,
                           scratch.sorting.room};

  op.run(take_hits{all});
  op.run(scratch.sorting);
  op.run(place_misses{{ceil_div(size, place_misses::share), 128 * place_misses::share}, all});
  op.run(count_misses{scratch.sums, scratch.outcomes});
  op.run(list_misses{all, scratch.sums.sums, out.missed_keys.data(), out.missed_slots.data(),
                     out.victims.data()});
  op.run(tally_batch{{size / tally_batch::share + 1, 8 * tally_batch::share},
                     all,
                     scratch.sums.sums,
                     out.miss_count});
  return op.finish();
}

ROWPOOL_COMPILED status lock(const any_executor& exec, const directory& cache,
                             std::span<const std::int32_t> slots, const std::int64_t* count) {
  return detail::mark(exec, cache, slots, count, detail::mark_ways::change::lock);
}

ROWPOOL_COMPILED status unlock(const any_executor& exec, const directory& cache,
                               std::span<const std::int32_t> slots, const std::int64_t* count) {
  return detail::mark(exec, cache, slots, count, detail::mark_ways::change::unlock);
}

ROWPOOL_COMPILED status mark_dirty(const any_executor& exec, const directory& cache,
                                   std::span<const std::int32_t> slots, const std::int64_t* count) {
  return detail::mark(exec, cache, slots, count, detail::mark_ways::change::dirty);
}

ROWPOOL_COMPILED status forget(const any_executor& exec, const directory& cache,
                               std::span<const std::int32_t> slots, const std::int64_t* count) {
  return detail::mark(exec, cache, slots, count, detail::mark_ways::change::forget);
}

ROWPOOL_COMPILED status flush(const any_executor& exec, const directory& cache,
                              std::span<std::int64_t> keys, std::span<std::int32_t> slots,
                              std::int64_t* count, std::span<std::byte> workspace) {
  detail::call op(detail::device_of(exec), workspace);
  op.admit(cache);
  const std::int64_t room = std::ssize(keys);
  op.array("keys", keys, room);
  op.array("slots", slots, room);
  op.pointer("count", count);
  const detail::for_sums sums = op.allocate_scratch(cache.sets).sums;
  op.run(detail::count_dirty{sums, cache});
  op.run(detail::list_dirty{
      {cache.sets + 1, 64}, cache, sums.sums, keys.data(), slots.data(), room, count});
  return op.finish();
}

}  // namespace rowpool::cache
