#include "src/storage/tiers/held_batches.hpp"

#include <algorithm>

#include <rowpool/storage/detail/checks.hpp>

namespace rowpool::storage::detail {
namespace {

std::pair<std::uintptr_t, std::uintptr_t> range_of(const index_span& values) {
  const auto begin = reinterpret_cast<std::uintptr_t>(values.data());
  return {begin, begin + to_size(values.size() * values.element_bytes())};
}

}  // namespace

void held_batches::hold(std::size_t place, std::int64_t batch, const index_span& slots) {
  entry& own = places_[place];
  std::tie(own.begin, own.end) = range_of(slots);
  own.batch = batch;
  used_ = std::max<std::size_t>(used_, place + 1);
}

std::int64_t held_batches::batch_with(const index_span& slots) const {
  const auto [begin, end] = range_of(slots);
  for (const entry& each : used()) {
    // The second look at the number shows that the range was that batch's.
    if (const std::int64_t batch = each.batch;
        batch != 0 && begin >= each.begin && end <= each.end && batch == each.batch) {
      return batch;
    }
  }
  return 0;
}

result<std::int64_t> held_batches::batch_of(const request& input) const {
  std::int64_t batch = 0;
  for (int f = 0; f < (input.per_feature() ? static_cast<int>(input.features()) : 1); ++f) {
    const index_span indices = input.per_feature() ? input.feature(f).indices : input.all().indices;
    if (indices.empty()) {
      continue;
    }
    const std::int64_t own = batch_with(indices);
    if (own == 0 || (batch != 0 && own != batch)) {
      return invalid(
          "the tables are tiered, and the request is not that of one held batch; expected the one "
          "from wait() after their prefetch()");
    }
    batch = own;
  }
  return batch;
}

bool held_batches::is_held(std::int64_t batch) const {
  return std::ranges::any_of(used(), [&](const entry& each) { return each.batch == batch; });
}

}  // namespace rowpool::storage::detail
