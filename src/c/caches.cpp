#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/cache.hpp>

#include "src/c/store.hpp"

namespace rp = rowpool;
using namespace rp::c;

struct rowpool_directory {
  rp::cache::directory ways;
};

namespace {

static_assert(sizeof(rowpool_cache_statistics) == sizeof(rp::cache::statistics));
static_assert(sizeof(rowpool_key_range) == sizeof(rp::cache::key_range));

const rp::cache::directory& ways_of(const rowpool_directory* directory) {
  return require(directory, "directory")->ways;
}

rp::cache::distinct_keys keys_of(const rowpool_distinct_keys* keys, std::string_view name) {
  const rowpool_distinct_keys given = checked(keys, name);
  return {{given.keys, given.size},
          given.count,
          span_or_none(given.counts, given.size),
          span_or_none(given.inverse, given.size),
          span_or_none(given.order, given.size)};
}

/// Mutable, since C has one struct for sources and destinations. Only a destination is written.
rp::tensor_view<std::byte, 2> byte_rows_of(const rowpool_byte_rows& given) {
  return rp::view(static_cast<std::byte*>(const_cast<void*>(given.data)), given.rows,
                  given.row_bytes, given_or(given.row_stride, given.row_bytes));
}

}  // namespace

rp::cache::policy rp::c::policy_of(std::int32_t policy) {
  if (policy != ROWPOOL_CACHE_FREQUENCY && policy != ROWPOOL_CACHE_LRU) {
    refuse("policy is ", policy, "; expected an enumerator");
  }
  return policy == ROWPOOL_CACHE_LRU ? cache::policy::lru : cache::policy::frequency;
}

rowpool_status rowpool_directory_bytes(int64_t rows, int32_t policy, size_t* bytes) {
  return guarded([&] {
    give(require(bytes, "bytes"), rp::cache::directory_bytes(rows, policy_of(policy)).value());
  });
}

rowpool_status rowpool_directory_place(void* memory, size_t bytes, int64_t rows, int32_t policy,
                                       rowpool_directory** directory) {
  return guarded([&] {
    require(directory, "directory");
    *directory = new rowpool_directory{
        rp::cache::place_directory(bytes_of(memory, bytes), rows, policy_of(policy)).value()};
  });
}

void rowpool_directory_destroy(rowpool_directory* directory) { delete directory; }

int32_t rowpool_directory_slots(const rowpool_directory* directory) {
  return directory != nullptr ? directory->ways.slots() : 0;
}

rowpool_cache_statistics* rowpool_directory_statistics(const rowpool_directory* directory) {
  return directory != nullptr
             ? reinterpret_cast<rowpool_cache_statistics*>(directory->ways.statistics)
             : nullptr;
}

rowpool_status rowpool_cache_workspace_bytes(const rowpool_executor* executor, int64_t entries,
                                             size_t* bytes) {
  return guarded([&] {
    give(require(bytes, "bytes"),
         rp::cache::workspace_bytes(executor_of(executor), entries).value());
  });
}

rowpool_status rowpool_cache_linearize(const rowpool_executor* executor,
                                       const rowpool_key_range* ranges, size_t range_count,
                                       rowpool_ints indices, rowpool_ints offsets,
                                       rowpool_ints first_bags, int64_t* keys) {
  return guarded([&] {
    const std::span each(reinterpret_cast<const rp::cache::key_range*>(ranges), range_count);
    return rp::cache::linearize(executor_of(executor), each,
                                rp::bags{span_of(indices, "indices"), span_of(offsets, "offsets")},
                                {keys, entries_of(indices.size)},
                                span_of(first_bags, "first_bags"));
  });
}

rowpool_status rowpool_cache_unique(const rowpool_executor* executor, const int64_t* keys,
                                    int64_t largest, const rowpool_distinct_keys* out,
                                    void* workspace, size_t workspace_bytes) {
  return guarded([&] {
    const rp::cache::distinct_keys distinct = keys_of(out, "out");
    return rp::cache::unique(executor_of(executor), {keys, distinct.keys.size()}, distinct,
                             bytes_of(workspace, workspace_bytes), largest);
  });
}

rowpool_status rowpool_cache_lookup(const rowpool_executor* executor,
                                    const rowpool_directory* directory, const int64_t* keys,
                                    int32_t* slots, size_t size, const int64_t* count) {
  return guarded([&] {
    return rp::cache::lookup(executor_of(executor), ways_of(directory), {keys, size}, {slots, size},
                             count);
  });
}

rowpool_status rowpool_cache_populate(const rowpool_executor* executor,
                                      rowpool_directory* directory,
                                      const rowpool_distinct_keys* batch,
                                      const rowpool_populate_args* args) {
  return guarded([&] {
    const rp::cache::distinct_keys distinct = keys_of(batch, "batch");
    const rowpool_populate_args given = checked(args, "args");
    const std::size_t size = distinct.keys.size();
    const rp::cache::placement out{{given.slots, size},
                                   {given.missed_keys, size},
                                   {given.missed_slots, size},
                                   {given.victims, size},
                                   given.miss_count};
    return rp::cache::populate(
        executor_of(executor), ways_of(directory), distinct, out,
        {given.time, given.lock != 0, bytes_of(given.workspace, given.workspace_bytes)});
  });
}

rowpool_status rowpool_cache_lock(const rowpool_executor* executor, rowpool_directory* directory,
                                  const int32_t* slots, size_t size, const int64_t* count) {
  return guarded([&] {
    return rp::cache::lock(executor_of(executor), ways_of(directory), {slots, size}, count);
  });
}

rowpool_status rowpool_cache_unlock(const rowpool_executor* executor, rowpool_directory* directory,
                                    const int32_t* slots, size_t size, const int64_t* count) {
  return guarded([&] {
    return rp::cache::unlock(executor_of(executor), ways_of(directory), {slots, size}, count);
  });
}

rowpool_status rowpool_cache_mark_dirty(const rowpool_executor* executor,
                                        rowpool_directory* directory, const int32_t* slots,
                                        size_t size, const int64_t* count) {
  return guarded([&] {
    return rp::cache::mark_dirty(executor_of(executor), ways_of(directory), {slots, size}, count);
  });
}

rowpool_status rowpool_cache_forget(const rowpool_executor* executor, rowpool_directory* directory,
                                    const int32_t* slots, size_t size, const int64_t* count) {
  return guarded([&] {
    return rp::cache::forget(executor_of(executor), ways_of(directory), {slots, size}, count);
  });
}

rowpool_status rowpool_cache_flush(const rowpool_executor* executor, rowpool_directory* directory,
                                   int64_t* keys, int32_t* slots, size_t size, int64_t* count,
                                   void* workspace, size_t workspace_bytes) {
  return guarded([&] {
    return rp::cache::flush(executor_of(executor), ways_of(directory), {keys, size}, {slots, size},
                            count, bytes_of(workspace, workspace_bytes));
  });
}

rowpool_status rowpool_cache_masked_put(const rowpool_executor* executor, rowpool_byte_rows to,
                                        rowpool_ints slots, rowpool_byte_rows from,
                                        const int64_t* count, rowpool_fault* first_fault) {
  return guarded([&] {
    return rp::cache::masked_put(executor_of(executor), byte_rows_of(to), span_of(slots, "slots"),
                                 byte_rows_of(from), count, record_of(first_fault));
  });
}

rowpool_status rowpool_cache_masked_select(const rowpool_executor* executor, rowpool_byte_rows to,
                                           rowpool_byte_rows from, rowpool_ints slots,
                                           const int64_t* count, rowpool_fault* first_fault) {
  return guarded([&] {
    return rp::cache::masked_select(executor_of(executor), byte_rows_of(to), byte_rows_of(from),
                                    span_of(slots, "slots"), count, record_of(first_fault));
  });
}

rowpool_status rowpool_cache_row_addresses(const rowpool_executor* executor, rowpool_byte_rows rows,
                                           rowpool_byte_rows pad, rowpool_ints slots,
                                           rowpool_ints inverse, void** addresses, size_t size,
                                           rowpool_fault* first_fault) {
  return guarded([&] {
    return rp::cache::row_addresses(executor_of(executor), byte_rows_of(rows), byte_rows_of(pad),
                                    span_of(slots, "slots"),
                                    std::span(reinterpret_cast<std::byte**>(addresses), size),
                                    span_of(inverse, "inverse"), record_of(first_fault));
  });
}

rowpool_status rowpool_cache_compact(const rowpool_executor* executor, rowpool_ints values,
                                     rowpool_ints mask, void* kept, int64_t* kept_count,
                                     const int64_t* count, void* workspace,
                                     size_t workspace_bytes) {
  return guarded([&] {
    const rp::index_span given = span_of(values, "values");
    const auto keep = [&]<class T>(T* to) {
      const std::size_t size = entries_of(given.size());
      return rp::cache::compact(executor_of(executor), {static_cast<const T*>(given.data()), size},
                                span_of(mask, "mask"), std::span(to, size), kept_count,
                                bytes_of(workspace, workspace_bytes), count);
    };
    return given.element_bytes() == 8 ? keep(static_cast<std::int64_t*>(kept))
                                      : keep(static_cast<std::int32_t*>(kept));
  });
}
