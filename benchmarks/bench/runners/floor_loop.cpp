#include "benchmarks/bench/runners/floor_loop.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include <rowpool/tables/detail/host/kernel_set.hpp>

namespace {

namespace host = rowpool::detail::host;

/// Compiled for each row size, since every instruction saved lets one more miss overlap. With
/// 0 lines, it takes any size.
template <std::size_t Lines>
std::uint64_t touch(const rowpool_floor_table& source, std::int64_t distance, std::int64_t burst) {
  const rowpool_floor_table table = source;
  const std::size_t last = table.row_bytes - 1;
  const auto row = [&](std::int64_t i) {
    return host::address_of(table.data) +
           static_cast<std::size_t>(table.indices[i]) * table.row_bytes;
  };
  const auto each_line = [&](host::address start, const auto& visit) {
    for (std::size_t line = 0; line < (Lines > 0 ? Lines : last / host::cache_line + 1); ++line) {
      visit(start + line * host::cache_line);
    }
    visit(start + last);
  };
  std::uint64_t sum = 0;
  const auto fetch = [](host::address line) { host::prefetch(line); };
  const auto read = [&](host::address line) {
    sum += std::to_integer<std::uint64_t>(*host::bytes_at(line));
  };

  const std::int64_t step = burst > 0 ? burst : table.count;
  for (std::int64_t first = 0; first < table.count; first += step) {
    for (std::int64_t i = first == 0 ? 0 : first + burst;
         i < std::min(first + 2 * burst, table.count); ++i) {
      if (distance == 0) {
        each_line(row(i), fetch);
      } else {
        fetch(row(i));
        fetch(row(i) + std::min(last, host::cache_line));
      }
    }
    const std::int64_t end = std::min(first + step, table.count);
    std::int64_t i = first;
    for (; distance > 0 && i < std::min(end, table.count - distance); ++i) {
      each_line(row(i + distance), fetch);
      each_line(row(i), read);
    }
    for (; i < end; ++i) {
      each_line(row(i), read);
    }
  }
  return sum;
}

template <std::size_t... Extra>
constexpr auto by_lines(std::index_sequence<Extra...> /*counts*/) {
  return std::array{touch<Extra + 1>..., touch<0>};
}

}  // namespace

std::uint64_t rowpool_floor(const rowpool_floor_table* tables, std::size_t count,
                            std::int64_t distance, std::int64_t burst) {
  constexpr auto kernels = by_lines(std::make_index_sequence<16>{});
  std::uint64_t sum = 0;
  for (const rowpool_floor_table& table : std::span(tables, count)) {
    sum += kernels[std::min((table.row_bytes - 1) / host::cache_line, kernels.size() - 1)](
        table, distance, burst);
  }
  return sum;
}
