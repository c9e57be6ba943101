#include "benchmarks/bench/runners/floor_loop.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include <rowpool/core/detail/prefetch.hpp>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace {

namespace host = rowpool::detail::host;
using host::cache_line;

host::address row_at(const rowpool_floor_table& table, std::int64_t i) {
  return host::address_of(table.data) +
         static_cast<std::size_t>(table.indices[i]) * table.row_bytes;
}

void write_result(std::byte* out, std::size_t bytes, [[maybe_unused]] bool streams) {
#if defined(__SSE2__)
  if (streams && (host::address_of(out) | bytes) % cache_line == 0) {
    for (std::size_t at = 0; at < bytes; at += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(out + at), _mm_setzero_si128());
    }
    return;
  }
#endif
  for (std::size_t at = 0; at < bytes; at += cache_line) {
    out[at] = {};
  }
}

/// Compiled for each row size, since every instruction saved lets one more miss overlap. With
/// 0 lines, it takes any size.
template <std::size_t Lines, host::cache_level Level>
std::uint64_t touch(const rowpool_floor_table& source, const rowpool_floor_setting& setting) {
  const rowpool_floor_table table = source;
  const auto [distance, burst, into_l1, streams] = setting;
  const std::size_t last = table.row_bytes - 1;
  const bool straddles = (host::address_of(table.data) | table.row_bytes) % cache_line != 0;
  const auto each_line = [&](host::address start, const auto& visit) {
    for (std::size_t line = 0; line < (Lines > 0 ? Lines : last / cache_line + 1); ++line) {
      visit(start + line * cache_line);
    }
    if (straddles) {
      visit(start + last);
    }
  };
  std::uint64_t sum = 0;
  const auto fetch = [](host::address line) { host::prefetch<Level>(line); };
  const auto read = [&](host::address line) {
    sum += std::to_integer<std::uint64_t>(*host::bytes_at(line));
  };
  // Results are written between steps, in proportion, so that no bag costs a branch.
  const std::int64_t step =
      burst > 0
          ? burst
          : std::max<std::int64_t>(1, 4096 / std::int64_t{Lines > 0 ? Lines * cache_line : 4096});
  const double results_a_row = static_cast<double>(table.results) /
                               static_cast<double>(std::max<std::int64_t>(table.count, 1));
  std::int64_t written = 0;
  const auto write_until = [&, streamed = streams](std::int64_t end) {
    for (; written < end; ++written) {
      write_result(table.out + static_cast<std::size_t>(written) * table.out_stride,
                   table.out_bytes, streamed);
    }
  };
  for (std::int64_t first = 0; first < table.count; first += step) {
    for (std::int64_t i = first == 0 ? 0 : first + burst;
         burst > 0 && i < std::min(first + 2 * burst, table.count); ++i) {
      if (distance == 0) {
        each_line(row_at(table, i), fetch);
      } else {
        fetch(row_at(table, i));
        fetch(row_at(table, i) + std::min(last, cache_line));
      }
    }
    const std::int64_t end = std::min(first + step, table.count);
    std::int64_t i = first;
    for (; distance > 0 && i < std::min(end, table.count - distance); ++i) {
      each_line(row_at(table, i + distance), fetch);
      each_line(row_at(table, i), read);
    }
    for (; i < end; ++i) {
      each_line(row_at(table, i), read);
    }
    write_until(static_cast<std::int64_t>(results_a_row * static_cast<double>(end)));
  }
  write_until(table.results);
  return sum;
}

template <host::cache_level Level, std::size_t... Extra>
std::uint64_t touch_all(std::span<const rowpool_floor_table> tables,
                        const rowpool_floor_setting& setting,
                        std::index_sequence<Extra...> /*lines*/) {
  constexpr std::array kernels{touch<Extra + 1, Level>..., touch<0, Level>};
  std::uint64_t sum = 0;
  // Each table's first rows are prefetched while the tables before it are still being read.
  auto next = tables.begin();
  std::int64_t ahead = 0;
  for (const rowpool_floor_table& table : tables) {
    for (ahead -= table.count; next != tables.end() && ahead < setting.distance; ++next) {
      for (std::int64_t i = 0; i < std::min(setting.distance, next->count); ++i) {
        host::prefetch_bytes<Level>(row_at(*next, i), next->row_bytes);
      }
      ahead += next->count;
    }
    sum +=
        kernels[std::min((table.row_bytes - 1) / cache_line, kernels.size() - 1)](table, setting);
  }
  return sum;
}

}  // namespace

std::uint64_t rowpool_floor(const rowpool_floor_table* tables, std::size_t count,
                            const rowpool_floor_setting* setting) {
  constexpr auto lines = std::make_index_sequence<16>{};
  return setting->into_l1 ? touch_all<host::cache_level::l1>({tables, count}, *setting, lines)
                          : touch_all<host::cache_level::l2>({tables, count}, *setting, lines);
}
