#pragma once

#include <cstdint>

#include <rowpool/core/detail/checks.hpp>
#include <rowpool/tables/detail/key_map.hpp>
#include <rowpool/tables/key_index.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool {

ROWPOOL_COMPILED result<key_index> key_index::of(index_span keys) {
  ROWPOOL_TRY(detail::check_array("keys", keys));
  if (keys.size() > detail::key_buckets::most_keys) {
    return detail::invalid("there are ", keys.size(), " keys; expected at most ",
                           detail::key_buckets::most_keys);
  }
  auto made =
      detail::key_map::with_buckets(detail::ceil_div(keys.size(), detail::key_bucket<>::mean_keys));
  ROWPOOL_TRY(made.status());
  std::int64_t repeated = keys.size();
  made->buckets().for_each_of(keys, [&](std::int64_t row, std::int64_t key) {
    if (made->find(key) == pruned) {
      made->add(key, row);
    } else {
      repeated = std::min(repeated, row);
    }
  });
  if (repeated < keys.size()) {
    return detail::invalid("keys[", made->find(keys[repeated]), "] and keys[", repeated,
                           "] are both ", keys[repeated], "; expected each key once");
  }
  return key_index(made->memory(), made->bytes());
}

ROWPOOL_COMPILED std::int64_t key_index::row_of(std::int64_t key) const {
  return bytes() > 0 ? detail::key_buckets(remap()).row_of(key) : pruned;
}

}  // namespace rowpool
