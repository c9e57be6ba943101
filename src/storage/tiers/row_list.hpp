#pragma once

#include <cstdint>
#include <vector>

#include "src/storage/tiers/table_groups.hpp"

namespace rowpool::storage::detail {

/// Rows to move between the store and their slots.
struct row_list {
  std::vector<row_key> keys;
  std::vector<std::int32_t> slots;

  void add(const row_key& key, std::int32_t slot) {
    keys.push_back(key);
    slots.push_back(slot);
  }
};

}  // namespace rowpool::storage::detail
