#pragma once

// The primitives of a row cache, on any executor. docs/cache.md shows how they fit together.
//
// Nothing here allocates, or waits for a device. So where a call takes a `count`, that is in the
// executor's memory, and limits it to the first entries of its arrays; null means all. Outputs must
// not overlap inputs. Every back end gives the same results.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include <rowpool/cache/detail/directory_passes.hpp>
#include <rowpool/cache/detail/row_passes.hpp>
#include <rowpool/cache/directory.hpp>
#include <rowpool/lookup/request.hpp>

namespace rowpool {

namespace detail::caching {

template <class T>
status check_room(std::string_view name, std::span<T> given, std::int64_t needed,
                  bool optional = false) {
  return std::ssize(given) >= needed || (optional && given.empty())
             ? status{}
             : invalid(name, " has ", given.size(), " entries; expected at least ", needed);
}

template <class T>
T* unless_empty(std::span<T> given) {
  return given.empty() ? nullptr : given.data();
}

template <class Executor>
status mark(const Executor& exec, const cache::directory& cache,
            std::span<const std::int32_t> slots, const std::int64_t* count, mark_job::change what) {
  return passes::run(exec, mark_job{cache, slots.data(), {std::ssize(slots), count}, what});
}

template <class Executor>
status masked_copy(const Executor& exec, const result<byte_rows>& slotted,
                   const result<byte_rows>& listed, index_span slots, const std::int64_t* count,
                   bool puts) {
  ROWPOOL_TRY(slotted.status());
  ROWPOOL_TRY(listed.status());
  if (slotted->bytes != listed->bytes || listed->rows < slots.size()) {
    return invalid(puts ? "from" : "to", " has ", listed->rows, " rows of ", listed->bytes,
                   " bytes; expected at least ", slots.size(), " of ", slotted->bytes);
  }
  return passes::run(exec, masked_copy_job{*slotted, *listed, slots, {slots.size(), count}, puts});
}

}  // namespace detail::caching

namespace cache {

/// The `workspace` of any call here on up to `entries` keys or values. For `flush`, count sets.
template <executor Executor>
result<std::int64_t> workspace_bytes(const Executor& /*exec*/, std::int64_t entries) {
  return detail::passes::scratch_bytes<Executor>(entries);
}

/// Gives each index of a request its key, with one range for each feature. An index that is outside
/// its range, or outside every bag, gets `none`. For a variable batch, `first_bags` has the number
/// of each feature's first bag, and then the number of bags.
template <executor Executor>
status linearize(const Executor& exec, std::span<const key_range> ranges, const bags& input,
                 std::span<std::int64_t> keys, index_span first_bags = {}) {
  const std::int64_t features = std::ssize(ranges);
  const std::int64_t count = std::max<std::int64_t>(input.offsets.size() - 1, 0);
  const std::int64_t batch = features > 0 ? count / features : 0;
  if (first_bags.empty() ? batch * features != count : first_bags.size() != features + 1) {
    return detail::invalid("there are ", count, " bags and ", first_bags.size(), " first_bags; ",
                           features, " features need a multiple of that, or ", features + 1);
  }
  ROWPOOL_TRY(detail::caching::check_room("keys", keys, input.indices.size()));
  return detail::passes::run(exec, detail::caching::linearize_job{ranges.data(),
                                                                  features,
                                                                  input.indices,
                                                                  input.offsets,
                                                                  {},
                                                                  first_bags,
                                                                  batch,
                                                                  keys.data()});
}

/// The same for pairs: index i is in range `tables[i]`.
template <executor Executor>
status linearize(const Executor& exec, std::span<const key_range> ranges, index_span tables,
                 index_span indices, std::span<std::int64_t> keys) {
  if (tables.size() != indices.size()) {
    return detail::invalid("tables has ", tables.size(), " entries; expected ", indices.size(),
                           ", one for each index");
  }
  ROWPOOL_TRY(detail::caching::check_room("keys", keys, indices.size()));
  return detail::passes::run(
      exec, detail::caching::linearize_job{
                ranges.data(), std::ssize(ranges), indices, {}, tables, {}, 0, keys.data()});
}

/// What `unique` writes, and `populate` reads. Each array needs an entry for each key given, and
/// the last three may be left out.
struct distinct_keys {
  std::span<std::int64_t> keys{};  ///< Ascending.
  std::int64_t* count = nullptr;
  std::span<std::int32_t> counts{};   ///< How often each was given.
  std::span<std::int32_t> inverse{};  ///< Where each given key is in `keys`, or `none`.
  std::span<std::int32_t> order{};    ///< The stable sorting permutation: FBGEMM's "inverse".
};

/// Fills `out` with the distinct keys of a batch.
template <executor Executor>
status unique(const Executor& exec, std::span<const std::int64_t> keys, const distinct_keys& out,
              std::span<std::byte> workspace) {
  using namespace detail::caching;
  const std::int64_t size = std::ssize(keys);
  ROWPOOL_TRY(check_room("the distinct keys", out.keys, size));
  ROWPOOL_TRY(check_room("counts", out.counts, size, true));
  ROWPOOL_TRY(check_room("inverse", out.inverse, size, true));
  ROWPOOL_TRY(check_room("order", out.order, size, true));
  return detail::passes::run(
      exec,
      unique_job{keys.data(), size, out.keys.data(), out.count, unless_empty(out.counts),
                 unless_empty(out.inverse), unless_empty(out.order)},
      size, workspace);
}

/// Writes each key's slot, or `none`. The directory does not change.
template <executor Executor>
status lookup(const Executor& exec, const directory& cache, std::span<const std::int64_t> keys,
              std::span<std::int32_t> slots, const std::int64_t* count = nullptr) {
  ROWPOOL_TRY(detail::caching::check_room("slots", slots, std::ssize(keys)));
  return detail::passes::run(
      exec, detail::caching::find_job{cache, keys.data(), {std::ssize(keys), count}, slots.data()});
}

/// What `populate` writes. Each array needs an entry for each of the batch's `keys`.
struct placement {
  /// Of each key. A miss that got no way has the next row of a scratch pad, whose slots are
  /// numbered on from the directory's.
  std::span<std::int32_t> slots{};
  std::span<std::int64_t> missed_keys{};  ///< In the order given, as are the next two.
  std::span<std::int32_t> missed_slots{};
  /// The key whose dirty row is in that slot, and must be saved before it is filled; or `none`.
  std::span<std::int64_t> victims{};
  std::int64_t* miss_count = nullptr;
};

/// What belongs to one call of `populate`.
struct populate_options {
  /// Must rise from batch to batch. Ways that were used at this time are not replaced.
  std::int64_t time = 0;
  /// Whether to lock the ways of all the keys, until `unlock` is given `placement::slots`.
  bool lock = false;
  std::span<std::byte> workspace{};
};

/// Gives a slot to each of a batch's keys, which must be distinct. It moves no rows. Of `batch` it
/// reads `keys`, and `count` and `counts` if they are given.
template <executor Executor>
status populate(const Executor& exec, const directory& cache, const distinct_keys& batch,
                const placement& out, const populate_options& options) {
  using namespace detail::caching;
  const std::int64_t size = std::ssize(batch.keys);
  if (size >= most_slots) {
    return detail::invalid("there are ", size, " keys; expected fewer than ", most_slots);
  }
  ROWPOOL_TRY(check_room("counts", batch.counts, size, true));
  ROWPOOL_TRY(check_room("slots", out.slots, size));
  ROWPOOL_TRY(check_room("missed_keys", out.missed_keys, size));
  ROWPOOL_TRY(check_room("missed_slots", out.missed_slots, size));
  ROWPOOL_TRY(check_room("victims", out.victims, size));
  return detail::passes::run(exec,
                             populate_job{cache,
                                          batch.keys.data(),
                                          unless_empty(batch.counts),
                                          {size, batch.count},
                                          static_cast<std::uint32_t>(options.time),
                                          options.lock,
                                          cache.slots(),
                                          out.slots.data(),
                                          out.missed_keys.data(),
                                          out.missed_slots.data(),
                                          out.victims.data(),
                                          out.miss_count},
                             size, options.workspace);
}

/// Adds a lock to each slot's way, which is not replaced while it has one. It can have 65535. The
/// slots of one call must be distinct. These four calls pass over the slots of a scratch pad.
template <executor Executor>
status lock(const Executor& exec, const directory& cache, std::span<const std::int32_t> slots,
            const std::int64_t* count = nullptr) {
  return detail::caching::mark(exec, cache, slots, count, detail::caching::mark_job::change::lock);
}

/// Undoes the locks that `populate` took on these slots, or on the first `*count` of them.
template <executor Executor>
status unlock(const Executor& exec, const directory& cache, std::span<const std::int32_t> slots,
              const std::int64_t* count = nullptr) {
  return detail::caching::mark(exec, cache, slots, count,
                               detail::caching::mark_job::change::unlock);
}

/// Says that rows have changed. Only such rows become victims, or are listed by `flush`.
template <executor Executor>
status mark_dirty(const Executor& exec, const directory& cache, std::span<const std::int32_t> slots,
                  const std::int64_t* count = nullptr) {
  return detail::caching::mark(exec, cache, slots, count, detail::caching::mark_job::change::dirty);
}

/// Empties ways, dirty or not. A locked one is not reused until it is unlocked.
template <executor Executor>
status forget(const Executor& exec, const directory& cache, std::span<const std::int32_t> slots,
              const std::int64_t* count = nullptr) {
  return detail::caching::mark(exec, cache, slots, count,
                               detail::caching::mark_job::change::forget);
}

/// Lists dirty ways, as many as `keys` has room for, and marks those clean. They stay cached, and
/// the caller saves their rows. Repeat until `count` is below the room.
template <executor Executor>
// NOLINTNEXTLINE(readability-non-const-parameter): the job writes it.
status flush(const Executor& exec, const directory& cache, std::span<std::int64_t> keys,
             std::span<std::int32_t> slots, std::int64_t* count, std::span<std::byte> workspace) {
  ROWPOOL_TRY(detail::caching::check_room("slots", slots, std::ssize(keys)));
  return detail::passes::run(
      exec, detail::caching::flush_job{cache, keys.data(), slots.data(), std::ssize(keys), count},
      cache.sets, workspace);
}

/// Copies row i of `from` to row `slots[i]` of `to`, unless that is negative. Rows may have any
/// width. A slot beyond `to` is an error on the CPU, and is passed over on CUDA.
template <executor Executor, class T, class From>
requires std::same_as<T, std::remove_const_t<From>> status
masked_put(const Executor& exec, tensor_view<T, 2> to, index_span slots, tensor_view<From, 2> from,
           const std::int64_t* count = nullptr) {
  using namespace detail;
  return caching::masked_copy(exec, caching::rows_of("to", to, access::write),
                              caching::rows_of("from", from, access::read), slots, count, true);
}

/// The other way: row `slots[i]` of `from` to row i of `to`.
template <executor Executor, class T, class From>
requires std::same_as<T, std::remove_const_t<From>> status
masked_select(const Executor& exec, tensor_view<T, 2> to, tensor_view<From, 2> from,
              index_span slots, const std::int64_t* count = nullptr) {
  using namespace detail;
  return caching::masked_copy(exec, caching::rows_of("from", from, access::read),
                              caching::rows_of("to", to, access::write), slots, count, false);
}

/// Writes the address of each slot's row, in `rows` or after them in `pad`; or null. With
/// `inverse`, address i is that of `slots[inverse[i]]`.
template <executor Executor, class T>
status row_addresses(const Executor& exec, tensor_view<T, 2> rows, tensor_view<T, 2> pad,
                     index_span slots, std::span<T*> addresses, index_span inverse = {}) {
  using namespace detail::caching;
  const auto cached = rows_of("rows", rows, detail::access::read);
  ROWPOOL_TRY(cached.status());
  const auto spare = rows_of("pad", pad, detail::access::read);
  ROWPOOL_TRY(spare.status());
  const std::int64_t size = inverse.empty() ? slots.size() : inverse.size();
  ROWPOOL_TRY(check_room("addresses", addresses, size));
  void* first = addresses.data();
  return detail::passes::run(
      exec, address_job{*cached, *spare, slots, inverse, size, static_cast<void**>(first)});
}

/// Keeps, in order, the values whose entry of `mask` is not negative, such as the slots of victims.
template <executor Executor, index_type T>
status compact(const Executor& exec, std::type_identity_t<std::span<const T>> values,
               // NOLINTNEXTLINE(readability-non-const-parameter): the job writes it.
               index_span mask, std::span<T> kept, std::int64_t* kept_count,
               std::span<std::byte> workspace, const std::int64_t* count = nullptr) {
  using word = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  const std::int64_t size = std::ssize(values);
  if (mask.size() != size) {
    return detail::invalid("mask has ", mask.size(), " entries; expected ", size,
                           ", one for each value");
  }
  ROWPOOL_TRY(detail::caching::check_room("kept", kept, size));
  return detail::passes::run(
      exec,
      detail::caching::compact_job<word>{reinterpret_cast<const word*>(values.data()),
                                         mask,
                                         {size, count},
                                         reinterpret_cast<word*>(kept.data()),
                                         kept_count},
      size, workspace);
}

}  // namespace cache
}  // namespace rowpool
