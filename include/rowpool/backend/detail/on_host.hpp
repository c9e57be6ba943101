#pragma once

// Values where the host can read them. Those of a GPU are copied into `room`, after its queued
// work.

#include <cstddef>
#include <vector>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/formats/remap.hpp>

namespace rowpool::detail {

inline result<index_span> on_host(const device& on, const index_span& values,
                                  std::vector<std::byte>& room) {
  if (on.is_host()) {
    return values;
  }
  room.resize(to_size(values.size() * values.element_bytes()));
  ROWPOOL_TRY(on.copy_and_wait(room.data(), values.data(), room.size()));
  return values.moved_to(room.data());
}

inline result<row_remap> on_host(const device& on, row_remap remap, std::vector<std::byte>& room) {
  const result<index_span> entries = on_host(on, remap.entries, room);
  ROWPOOL_TRY(entries.status());
  remap.entries = *entries;
  return remap;
}

}  // namespace rowpool::detail
