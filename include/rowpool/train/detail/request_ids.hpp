#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <rowpool/backend/detail/on_host.hpp>
#include <rowpool/lookup/detail/lookup_checks.hpp>

namespace rowpool::detail {

/// For each table that `is_wanted(table)`, the ids in the bags of its features, but for padding.
/// The request may be in the memory of the host or of `on`. It is checked as for a sequence lookup,
/// which also has only the request to go by.
template <class IsWanted>
result<std::vector<std::vector<std::int64_t>>> ids_by_table(
    const device& on, const plan_state& plan, std::span<const feature> features,
    const request& input, const vbe_part* part, const IsWanted& is_wanted) {
  lookup_job job{lookup_kind::sequence, &plan, &input, part, {}, {}};
  ROWPOOL_TRY(on.check_can_wait("admitting ids"));
  ROWPOOL_TRY(part != nullptr ? check_vbe(job) : status{});
  ROWPOOL_TRY(check_request(job));
  if (input.has_slots()) {
    return invalid("the request has the slots of a batch; expected ids");
  }
  std::vector<std::vector<std::int64_t>> found(plan.shape.tables.size());
  std::vector<std::byte> room;
  for (int f = 0; f < std::ssize(features); ++f) {
    const feature& each = features[to_size(f)];
    if (!is_wanted(each.table)) {
      continue;
    }
    bag_source source = job.source(f);
    const result<index_span> bounds = on_host(on, source.bounds, room);
    ROWPOOL_TRY(bounds.status());
    source.bounds = *bounds;
    const std::int64_t begin = source.start(0);
    bag_range range{begin, begin, false};
    for (std::int64_t bag = 0; bag < source.bags; ++bag) {
      if (range = source.bag(bag, range.end); range.clamped) {
        return source.fault(f, bag, range.begin).to_status();
      }
    }
    const result<index_span> ids =
        on_host(on, source.indices.subspan(begin, range.end - begin), room);
    ROWPOOL_TRY(ids.status());
    for (std::int64_t i = 0; i < ids->size(); ++i) {
      if ((*ids)[i] != each.padding_index) {
        found.data()[each.table].push_back((*ids)[i]);
      }
    }
  }
  return found;
}

}  // namespace rowpool::detail
