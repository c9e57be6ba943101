#pragma once

#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/core/detail/xxhash.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops::detail {

struct hash_each_string : for_items {
  const unsigned char* text;
  index_span offsets;
  mutable_index_span out;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    out.set(i, static_cast<std::int64_t>(
                   xxh64::of_bytes(text + offsets[i], offsets[i + 1] - offsets[i])));
  }
};

}  // namespace rowpool::ops::detail
