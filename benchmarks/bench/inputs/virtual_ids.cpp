#include "benchmarks/bench/inputs/virtual_ids.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace rowpool::bench {
namespace {

class id_list {
 public:
  id_list(const table_file& file, const std::string& name)
      : table_(fmt::format("{}: table '{}'", file.contents().path().string(), name)),
        ids_(file.ids(name)) {
    for (const std::int64_t id : ids_) {
      if (id < 0 || !rows_.try_emplace(id, std::ssize(rows_)).second) {
        refuse("{} has the id {}; expected distinct ids from 0 up", table_, id);
      }
    }
  }

  [[nodiscard]] std::int64_t id_of(std::int64_t row) const { return ids_.data()[row]; }

  [[nodiscard]] std::int64_t row_of(std::int64_t id, bounds_policy bounds) const {
    if (const auto found = rows_.find(id); found != rows_.end() || id == pruned) {
      return id == pruned ? pruned : found->second;
    }
    if (bounds == bounds_policy::fatal || bounds == bounds_policy::none) {
      refuse("{} has no row for id {}", table_, id);
    }
    return std::ssize(ids_);
  }

 private:
  std::string table_;
  std::vector<std::int64_t> ids_;
  std::unordered_map<std::int64_t, std::int64_t> rows_;
};

std::vector<std::int64_t> widened(const io::index_vector& indices) {
  return std::visit(
      [](const auto& all) { return std::vector<std::int64_t>(all.begin(), all.end()); }, indices);
}

}  // namespace

void replace_rows_by_keys(loaded_workload& load) {
  std::vector<std::vector<std::int64_t>> keys;
  std::ranges::transform(load.tables.views(), std::back_inserter(keys), keys_of);
  if (std::ranges::all_of(keys, [](const auto& each) { return each.empty(); })) {
    return;
  }
  for (std::size_t number = 0; number < load.requests.size(); ++number) {
    std::vector<std::int64_t> ids = widened(load.requests[number].indices);
    std::int64_t* id = ids.data();
    const feature* reader = load.features.data();
    for (const index_span& rows : load.ids_by_feature(number)) {
      const std::vector<std::int64_t>& own = keys.data()[(reader++)->table];
      for (std::int64_t i = 0; i < rows.size(); ++i, ++id) {
        *id = own.empty() ? *id : own.data()[*id];
      }
    }
    load.requests[number].indices = std::move(ids);
  }
}

void resolve_virtual_ids(loaded_workload& load, bounds_policy bounds) {
  std::map<int, id_list> lists;
  for (const feature& each : load.features) {
    const std::string& name = load.source->names().data()[each.table];
    if (load.source->has_ids(name)) {
      lists.try_emplace(each.table, *load.source, name);
    }
  }
  if (lists.empty()) {
    return;
  }
  io::stored_request& request = load.requests[0];
  // Or a bag could reach into the ids of another table.
  if (!std::visit([](const auto& offsets) { return std::ranges::is_sorted(offsets); },
                  request.offsets)) {
    refuse("the request's offsets run backwards, so its ids cannot be matched with a table's");
  }
  const bool is_generated = load.more_requests.has_value();
  std::vector<std::int64_t> other = widened(request.indices);
  const bags all = request.view();
  std::int64_t position = all.offsets.empty() ? 0 : std::max<std::int64_t>(all.offsets[0], 0);
  const feature* reader = load.features.data();
  for (const index_span& own : load.ids_by_feature()) {
    const auto list = lists.find((reader++)->table);
    for (std::int64_t i = 0; list != lists.end() && i < own.size(); ++i) {
      other.data()[position + i] =
          is_generated ? list->second.id_of(own[i]) : list->second.row_of(own[i], bounds);
    }
    position += own.size();
  }
  load.virtual_ids = std::move(other);
  if (!is_generated) {
    std::swap(*load.virtual_ids, request.indices);
  }
}

}  // namespace rowpool::bench
