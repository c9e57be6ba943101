#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include <rowpool/core/index_span.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool::workload::detail {

/// For each number of uses, from the most down, how many ids have it.
using ids_by_uses = std::map<std::int64_t, std::int64_t, std::greater<>>;

struct id_counts {
  ids_by_uses ids;
  std::int64_t uses = 0;
  std::int64_t distinct = 0;
  std::int64_t largest = -1;
};

/// Counts the ids from 0 to `last`. Throws if memory runs out.
id_counts count_ids(index_span ids, std::int64_t last);

}  // namespace rowpool::workload::detail
