#include "benchmarks/bench/inputs/excerpt.hpp"

#include <algorithm>
#include <numeric>

namespace rowpool::bench {

excerpt::excerpt(const storage::row_reader& store, int table, std::int64_t rows,
                 std::vector<std::int64_t> ids)
    : table_(table), spec_(store.schema().tables.data()[table]), rows_(rows), ids_(std::move(ids)) {
  ids_.push_back(0);
  std::erase_if(ids_, [&](std::int64_t id) { return id < 0 || id >= rows; });
  std::ranges::sort(ids_);
  ids_.erase(std::unique(ids_.begin(), ids_.end()), ids_.end());
  std::vector<std::int64_t> positions(ids_.size());
  std::iota(positions.begin(), positions.end(), 0);
  slots_.resize(static_cast<std::size_t>(remap_hash_size(std::ssize(ids_))));
  fill_remap_hash(std::span(slots_), positions, ids_).throw_if_error();
  records_.resize(ids_.size() * static_cast<std::size_t>(spec_.record_bytes()));
  store.get({table, ids_, records_}).throw_if_error();
}

table_view excerpt::weights() const {
  table_view rows(records_.data(), std::ssize(ids_), spec_.width, spec_.layout);
  rows.row_stride = spec_.record_bytes();
  return ids_.empty() ? rows : rows.with_remap(remap_by_hash(slots_, rows_));
}

tensor_view<const float, 2> excerpt::state() const {
  const std::byte* first = ids_.empty() ? nullptr : records_.data() + spec_.state_offset();
  return view(reinterpret_cast<const float*>(first), std::ssize(ids_), spec_.state_columns,
              spec_.record_bytes() / 4);
}

}  // namespace rowpool::bench
