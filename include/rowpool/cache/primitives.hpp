#pragma once

// The primitives of a row cache, on any executor. docs/cache.md shows how they fit together.
//
// Where a call takes a `count`, that is in the executor's memory, and limits the call to the first
// entries of its arrays; null means all. Outputs must not overlap inputs. Every back end gives the
// same results. Nothing here allocates or waits for a device, unless it checks slots and is given
// no `first_fault`: on CUDA it then waits to return the fault, or in a captured graph skips a bad
// slot.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

#include <rowpool/cache/detail/erased_calls.hpp>
#include <rowpool/cache/directory.hpp>
#include <rowpool/lookup/request.hpp>

namespace rowpool::cache {

/// The size of the `workspace` of any call here on up to `entries` keys or values. For `flush`,
/// count sets.
ROWPOOL_COMPILED result<std::int64_t> workspace_bytes(const any_executor& exec,
                                                      std::int64_t entries);

/// Gives each index of a request its key, with one range for each feature. An index that is outside
/// its range, or outside every bag, gets `none`. For a variable batch, `first_bags` has the number
/// of each feature's first bag, and then the number of bags.
ROWPOOL_COMPILED status linearize(const any_executor& exec, std::span<const key_range> ranges,
                                  const bags& input, std::span<std::int64_t> keys,
                                  index_span first_bags = {});

/// Gives each index its key, where index i is in range `tables[i]`. One outside its range gets
/// `none`.
ROWPOOL_COMPILED status linearize(const any_executor& exec, std::span<const key_range> ranges,
                                  index_span tables, index_span indices,
                                  std::span<std::int64_t> keys);

/// What `unique` writes, and `populate` reads. Each array needs an entry for each key given, and
/// the last three may be left out.
struct distinct_keys {
  std::span<std::int64_t> keys{};  ///< Ascending.
  std::int64_t* count = nullptr;
  std::span<std::int32_t> counts{};   ///< How often each was given.
  std::span<std::int32_t> inverse{};  ///< Where each given key is in `keys`, or `none`.
  std::span<std::int32_t> order{};    ///< The stable sorting permutation: FBGEMM's "inverse".
};

/// Fills `out` with the distinct keys of a batch. A key that is negative or above `largest` is left
/// out, as `none` is. A GPU sorts only the bits of `largest`, so give it the last key of your
/// ranges.
ROWPOOL_COMPILED status unique(const any_executor& exec, std::span<const std::int64_t> keys,
                               const distinct_keys& out, std::span<std::byte> workspace,
                               std::int64_t largest = std::numeric_limits<std::int64_t>::max());

/// Writes each key's slot, or `none`. The directory does not change.
ROWPOOL_COMPILED status lookup(const any_executor& exec, const directory& cache,
                               std::span<const std::int64_t> keys, std::span<std::int32_t> slots,
                               const std::int64_t* count = nullptr);

/// What `populate` writes. Each array needs an entry for each of the batch's `keys`.
struct placement {
  /// The slot of each key. A miss that got no way has the next row of a scratch pad, whose slots
  /// are numbered on from the directory's.
  std::span<std::int32_t> slots{};
  std::span<std::int64_t> missed_keys{};   ///< In the order given.
  std::span<std::int32_t> missed_slots{};  ///< Of each of `missed_keys`.
  /// For each miss, the key whose dirty row is in its slot, and must be saved before it is filled;
  /// or `none`.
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
ROWPOOL_COMPILED status populate(const any_executor& exec, const directory& cache,
                                 const distinct_keys& batch, const placement& out,
                                 const populate_options& options);

namespace detail {
ROWPOOL_COMPILED status populate(const any_executor& exec, const directory& cache,
                                 const distinct_keys& batch, const placement& out,
                                 const populate_options& options, const key_rules& rules);
}

/// Adds a lock to each slot's way, which is not replaced while it has one. It can have 65535. The
/// slots of one call must be distinct. Slots of a scratch pad are passed over, here and by
/// `unlock`, `mark_dirty` and `forget`.
ROWPOOL_COMPILED status lock(const any_executor& exec, const directory& cache,
                             std::span<const std::int32_t> slots,
                             const std::int64_t* count = nullptr);

/// Undoes the locks that `populate` took on these slots, or on the first `*count` of them.
ROWPOOL_COMPILED status unlock(const any_executor& exec, const directory& cache,
                               std::span<const std::int32_t> slots,
                               const std::int64_t* count = nullptr);

/// Says that rows have changed. Only such rows become victims, or are listed by `flush`.
ROWPOOL_COMPILED status mark_dirty(const any_executor& exec, const directory& cache,
                                   std::span<const std::int32_t> slots,
                                   const std::int64_t* count = nullptr);

/// Empties ways, dirty or not. A locked one is not reused until it is unlocked.
ROWPOOL_COMPILED status forget(const any_executor& exec, const directory& cache,
                               std::span<const std::int32_t> slots,
                               const std::int64_t* count = nullptr);

/// Lists dirty ways, as many as `keys` has room for, and marks those clean. They stay cached, and
/// the caller saves their rows. Repeat until `count` is below the room.
ROWPOOL_COMPILED status flush(const any_executor& exec, const directory& cache,
                              std::span<std::int64_t> keys, std::span<std::int32_t> slots,
                              std::int64_t* count, std::span<std::byte> workspace);

/// Copies row i of `from` to row `slots[i]` of `to`, unless that is negative. Rows may have any
/// width. A slot beyond `to` is a fault, and then nothing is copied.
template <class T, class From>
requires std::same_as<T, std::remove_const_t<From>> status masked_put(
    const any_executor& exec, tensor_view<T, 2> to, index_span slots, tensor_view<From, 2> from,
    const std::int64_t* count = nullptr, fault_record* first_fault = nullptr) {
  return detail::masked_copy(exec, detail::rows_of("to", to, detail::access::write),
                             detail::rows_of("from", from, detail::access::read), slots, count,
                             true, first_fault);
}

/// Copies row `slots[i]` of `from` to row i of `to`, unless that slot is negative. A slot beyond
/// `from` is a fault, and then nothing is copied.
template <class T, class From>
requires std::same_as<T, std::remove_const_t<From>> status masked_select(
    const any_executor& exec, tensor_view<T, 2> to, tensor_view<From, 2> from, index_span slots,
    const std::int64_t* count = nullptr, fault_record* first_fault = nullptr) {
  return detail::masked_copy(exec, detail::rows_of("from", from, detail::access::read),
                             detail::rows_of("to", to, detail::access::write), slots, count, false,
                             first_fault);
}

/// Writes the address of each slot's row, in `rows` or after them in `pad`; or null for a negative
/// slot. With `inverse`, address i is that of `slots[inverse[i]]`. An entry beyond its array is a
/// fault.
template <class T>
status row_addresses(const any_executor& exec, tensor_view<T, 2> rows, tensor_view<T, 2> pad,
                     index_span slots, std::span<T*> addresses, index_span inverse = {},
                     fault_record* first_fault = nullptr) {
  return detail::find_addresses(exec, detail::rows_of("rows", rows, detail::access::read),
                                detail::rows_of("pad", pad, detail::access::read), slots,
                                static_cast<void*>(addresses.data()), std::ssize(addresses),
                                inverse, first_fault);
}

/// Keeps, in order, the values whose entry of `mask` is not negative, such as the slots of victims.
template <index_type T>
status compact(const any_executor& exec, std::type_identity_t<std::span<const T>> values,
               index_span mask, std::span<T> kept, std::int64_t* kept_count,
               std::span<std::byte> workspace, const std::int64_t* count = nullptr) {
  return detail::compact_values(exec, values, mask, kept, kept_count, workspace, count);
}

}  // namespace rowpool::cache

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/cache/detail/primitives.ipp>
#endif
