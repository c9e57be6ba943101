#pragma once

#include <array>
#include <chrono>
#include <filesystem>
#include <vector>

#include <rowpool/backend/executors.hpp>
#include <rowpool/lookup/lookup.hpp>

#include "tests/fuzz/fuzz.hpp"

namespace rowpool::fuzz {

/// Opening a file that was written just now would wait for the clock to tick.
inline void make_older(const std::filesystem::path& path) {
  last_write_time(path, last_write_time(path) - std::chrono::seconds(1));
}

/// Whatever opens must be safe to look up, at both of its ends.
inline void read_ends(const table_view& rows) {
  if (rows.width > 4096) {
    return;
  }
  const cpu::executor exec;
  const result<plan> run = make_plan(exec, {rows});
  require(run.status());
  const std::array<std::int64_t, 3> ids{0, 1, rows.ids() - 1};
  std::vector<float> out(static_cast<std::size_t>(rows.width));
  const std::array offsets{0, 3};
  require(pooled_lookup(exec, *run, bags{ids, offsets}, view(out.data(), 1, rows.width),
                        {bounds_policy::skip}));
}

}  // namespace rowpool::fuzz
