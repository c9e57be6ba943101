#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <unordered_map>

namespace rowpool::bench {

/// How much ids repeat, in order.
struct locality {
  std::int64_t ids = 0;
  std::int64_t distinct = 0;
  std::int64_t hits = 0;  ///< In a cache that drops the row used longest ago.

  /// Adds a table with a cache of its own.
  void add(std::span<const std::int64_t> table_ids, std::size_t cache_rows) {
    std::list<std::int64_t> cached;
    std::unordered_map<std::int64_t, std::list<std::int64_t>::iterator> places;
    for (const std::int64_t id : table_ids) {
      auto& place = places.try_emplace(id, cached.end()).first->second;
      if (place != cached.end()) {
        ++hits;
        cached.erase(place);
      }
      place = cached.insert(cached.end(), id);
      if (cached.size() > cache_rows) {
        places[cached.front()] = cached.end();
        cached.pop_front();
      }
    }
    ids += std::ssize(table_ids);
    distinct += std::ssize(places);
  }

  [[nodiscard]] double hit_rate() const {
    return ids > 0 ? static_cast<double>(hits) / static_cast<double>(ids) : 0;
  }
};

}  // namespace rowpool::bench
