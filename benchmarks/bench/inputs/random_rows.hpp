#pragma once

#include <cstdint>

#include <rowpool/backend/executors.hpp>
#include <rowpool/tables/table.hpp>

#include "src/harness/random.hpp"

namespace rowpool::bench {

/// Values uniform in [-1, 1), which depend on the seed and the table's number but not on its
/// layout.
class random_rows {
 public:
  random_rows(std::uint64_t seed, std::size_t number) : random_(seed, 2 * number) {}

  /// Writes the table's next rows.
  void fill(const cpu::executor& exec, const mutable_table_view& to);

 private:
  random_stream random_;
};

}  // namespace rowpool::bench
