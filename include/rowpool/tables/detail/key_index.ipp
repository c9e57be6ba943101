#pragma once

#include <algorithm>
#include <cstdint>

#include <rowpool/core/detail/checks.hpp>
#include <rowpool/formats/detail/key_buckets.hpp>
#include <rowpool/tables/key_index.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool {

ROWPOOL_COMPILED result<key_index> key_index::of(index_span keys) {
  using buckets = detail::key_buckets<std::int64_t>;
  ROWPOOL_TRY(detail::check_array("keys", keys));
  if (keys.size() > buckets::most_keys) {
    return detail::invalid("there are ", keys.size(), " keys; expected at most ",
                           buckets::most_keys);
  }
  const std::int64_t count =
      std::max<std::int64_t>(detail::ceil_div(keys.size(), buckets::bucket::mean_keys), 1);
  result<table> memory =
      table::zeros(count, 2 * std::int64_t{buckets::bucket::words}, {row_format::fp32});
  ROWPOOL_TRY(memory.status());
  const buckets all(reinterpret_cast<std::int64_t*>(memory->mutable_view().data),
                    count * buckets::bucket::words);
  constexpr std::int64_t ahead = 16;
  for (std::int64_t row = 0; row < keys.size(); ++row) {
    __builtin_prefetch(all.home_of(keys[std::min(row + ahead, keys.size() - 1)]).first);
    if (const std::int64_t earlier = all.row_of(keys[row]); earlier != pruned) {
      return detail::invalid("keys[", earlier, "] and keys[", row, "] are both ", keys[row],
                             "; expected each key once");
    }
    all.add(keys[row], row);
  }
  return key_index(std::move(*memory));
}

ROWPOOL_COMPILED std::int64_t key_index::row_of(std::int64_t key) const {
  return bytes() > 0 ? detail::key_buckets<>(remap().entries).row_of(key) : pruned;
}

}  // namespace rowpool
