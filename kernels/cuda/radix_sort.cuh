#pragma once

// A stable radix sort in one launch, from the lowest digit up. At the size of a batch, launches and
// the waits between tiles cost a sort more than its bytes do.
//
// Grid: one axis of blocks of `sort_threads`, with a block for each tile in each phase. The first
// phase counts the digits of every pass, and each later one is a pass. Blocks take their work in
// the order of a counter, and wait only for blocks that took theirs earlier, and so are running.
//
// In a pass, a block ranks its tile's items by digit and publishes how many it has of each. It
// finds where they go by looking back over the tiles before it, as in scan.cuh.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/warp_team.cuh>

#include "sort_tiles.hpp"

namespace rowpool::detail::gpu {

/// A thread has an item in each of the `Rounds`.
template <class Key, class Position, int Rounds>
class tile_sorter {
  using job = sort_tiles<Key, Position>;
  using count = typename job::count;

  static constexpr int warps = sort_threads / warp_lanes;
  static constexpr int tile_items = Rounds * sort_threads;
  static constexpr int most_passes = job::most_passes;

  /// A tile's state for a digit is 0, or one more than its own count, or this bit with the count
  /// through it.
  static constexpr count whole_prefix = ~(~count{0} >> 1);

  /// A warp's items that have one digit.
  struct alignas(8) bin {
    unsigned lanes;  ///< That have one in this round.
    unsigned before;
  };

 public:
  struct memory {
    union {
      unsigned totals[most_passes][sort_threads];
      bin bins[warps][sort_threads];
      struct {
        Key keys[tile_items];
        Position positions[tile_items];
      } staged;
    };
    count moves[sort_threads];  ///< From a place in the staged tile to one in the output, by digit.
    count warp_totals[warps];
    unsigned warp_counts[warps];
    unsigned ticket;
  };

  ROWPOOL_DEVICE tile_sorter(const job& all, memory& shared, unsigned tile)
      : all_(all),
        shared_(shared),
        tile_(tile),
        first_(count{tile} * tile_items),
        size_(static_cast<int>(min(static_cast<count>(all.items) - first_, count{tile_items}))) {}

  ROWPOOL_DEVICE void count_digits() const {
    Key keys[Rounds];
    load_keys(all_.input.keys, keys);
    const int rounds = own_rounds();
#pragma unroll
    for (int pass = 0; pass < most_passes; ++pass) {
      shared_.totals[pass][threadIdx.x] = 0;
    }
    __syncthreads();
#pragma unroll 1
    for (int pass = 0; pass < all_.passes; ++pass) {
#pragma unroll
      for (int r = 0; r < Rounds; ++r) {
        if (r < rounds) {
          atomicAdd(&shared_.totals[pass][digit_of(keys[r], pass)], 1U);
        }
      }
    }
    __syncthreads();
#pragma unroll 1
    for (int pass = 0; pass < all_.passes; ++pass) {
      if (const unsigned own = shared_.totals[pass][threadIdx.x]; own != 0) {
        using word = std::conditional_t<sizeof(count) == 4, unsigned, unsigned long long>;
        atomicAdd(reinterpret_cast<word*>(total_of(pass)), own);
      }
    }
  }

  ROWPOOL_DEVICE void sort_by_digit(int pass) const {
#pragma unroll
    for (int w = 0; w < warps; ++w) {
      shared_.bins[w][threadIdx.x] = {};
    }
    // The first pass can rank its items while their digits are being counted.
    wait_for_phases(pass == 0 ? 0 : pass + 1);
    Key keys[Rounds];
    load_keys(input_of(pass).keys, keys);
    unsigned places[Rounds];
    rank_in_warp(keys, pass, places);
    wait_for_phases(pass == 0 ? 1 : 0);  // Every pass needs its barrier.
    const unsigned own = place_bins(pass);
#pragma unroll
    for (int r = 0; r < Rounds; ++r) {
      places[r] += shared_.bins[warp()][digit_of(keys[r], pass)].before;
    }
    __syncthreads();
    stage(keys, places, shared_.staged.keys);
    Position positions[Rounds];
    load_positions(input_of(pass).positions, positions);
    if (has_digit()) {
      shared_.moves[threadIdx.x] += look_back(pass, own);
    }
    stage(positions, places, shared_.staged.positions);
    __syncthreads();
    const typename job::arrays to = output_of(pass);
#pragma unroll
    for (int r = 0; r < Rounds; ++r) {
      if (const int i = r * sort_threads + static_cast<int>(threadIdx.x); i < size_) {
        const Key key = shared_.staged.keys[i];
        const count place = shared_.moves[digit_of(key, pass)] + i;
        to.keys[place] = key;
        to.positions[place] = shared_.staged.positions[i];
      }
    }
  }

 private:
  ROWPOOL_DEVICE static int warp() { return static_cast<int>(threadIdx.x) / warp_lanes; }

  /// A warp's items are consecutive, which keeps the sort stable. A lane has every 32nd of them.
  [[nodiscard]] ROWPOOL_DEVICE int first_item() const {
    return warp() * Rounds * warp_lanes + warp_lane();
  }

  /// Those in which this thread has an item.
  [[nodiscard]] ROWPOOL_DEVICE int own_rounds() const {
    return (size_ - first_item() + warp_lanes - 1) >> 5;
  }

  [[nodiscard]] ROWPOOL_DEVICE bool has_digit() const {
    return threadIdx.x >> all_.digit_bits == 0;
  }

  [[nodiscard]] ROWPOOL_DEVICE unsigned digit_of(Key key, int pass) const {
    return static_cast<unsigned>(key >> pass * all_.digit_bits) & ((1U << all_.digit_bits) - 1);
  }

  [[nodiscard]] ROWPOOL_DEVICE typename job::arrays output_of(int pass) const {
    return (all_.passes - pass) % 2 == 1 ? all_.sorted : all_.spare;
  }

  [[nodiscard]] ROWPOOL_DEVICE typename job::arrays input_of(int pass) const {
    return pass == 0 ? all_.input : output_of(pass - 1);
  }

  [[nodiscard]] ROWPOOL_DEVICE count* total_of(int pass) const {
    return all_.totals + pass * sort_threads + threadIdx.x;
  }

  [[nodiscard]] ROWPOOL_DEVICE volatile count* state_of(int pass, unsigned tile) const {
    return all_.tile_states + (std::size_t{all_.tiles} * pass + tile) * sort_threads + threadIdx.x;
  }

  /// Keys beyond the last rank after all others.
  ROWPOOL_DEVICE void load_keys(const Key* all, Key (&keys)[Rounds]) const {
    const Key* own = all + first_ + first_item();
    const int rounds = own_rounds();
#pragma unroll
    for (int r = 0; r < Rounds; ++r) {
      keys[r] = r < rounds ? __ldcg(own + r * warp_lanes) : ~Key{0};
    }
  }

  ROWPOOL_DEVICE void load_positions(const Position* all, Position (&positions)[Rounds]) const {
    const count first = first_ + first_item();
    const int rounds = all != nullptr ? own_rounds() : 0;
#pragma unroll
    for (int r = 0; r < Rounds; ++r) {
      positions[r] = r < rounds ? __ldcg(all + first + r * warp_lanes)
                                : static_cast<Position>(first + r * warp_lanes);
    }
  }

  template <class T>
  ROWPOOL_DEVICE void stage(const T (&own)[Rounds], const unsigned (&places)[Rounds],
                            T* staged) const {
#pragma unroll
    for (int r = 0; r < Rounds; ++r) {
      staged[places[r]] = own[r];
    }
  }

  /// A barrier, after which the block sees what so many phases wrote.
  ROWPOOL_DEVICE void wait_for_phases(unsigned phases) const {
    if (phases > 0 && threadIdx.x == 0) {
      while (*static_cast<volatile unsigned*>(all_.finished) < phases * all_.tiles) {
      }
      __threadfence();
    }
    __syncthreads();
  }

  /// Finds each item's place among the warp's that have its digit.
  ROWPOOL_DEVICE void rank_in_warp(const Key (&keys)[Rounds], int pass,
                                   unsigned (&places)[Rounds]) const {
    const unsigned lane = 1U << warp_team::lane();
#pragma unroll
    for (int r = 0; r < Rounds; ++r) {
      bin& own = shared_.bins[warp()][digit_of(keys[r], pass)];
      atomicOr(&own.lanes, lane);
      __syncwarp();
      const bin found = own;
      __syncwarp();
      places[r] = found.before + __popc(found.lanes & (lane - 1));
      if ((found.lanes ^ lane) < lane) {
        own = {0, places[r] + 1};
      }
      __syncwarp();
    }
  }

  /// Gives each bin its place in the staged tile, and each digit its move but for earlier tiles.
  /// Publishes and returns the tile's count of this thread's digit. That of the last tile includes
  /// keys beyond the end, but no tile reads it.
  ROWPOOL_DEVICE unsigned place_bins(int pass) const {
    const count total = __ldcg(total_of(pass));
    unsigned own = 0;
#pragma unroll
    for (int w = 0; w < warps; ++w) {
      own += shared_.bins[w][threadIdx.x].before;
    }
    *state_of(pass, tile_) = own + 1;
    unsigned in_tile = warp_team::sum_before(own);
    count in_output = warp_team::sum_before(total);
    if (warp_team::lane() == warp_lanes - 1) {
      shared_.warp_counts[warp()] = in_tile + own;
      shared_.warp_totals[warp()] = in_output + total;
    }
    __syncthreads();
#pragma unroll
    for (int w = 0; w < warps - 1; ++w) {
      in_tile += w < warp() ? shared_.warp_counts[w] : 0;
      in_output += w < warp() ? shared_.warp_totals[w] : 0;
    }
    shared_.moves[threadIdx.x] = in_output - in_tile;
#pragma unroll
    for (int w = 0; w < warps; ++w) {
      const unsigned in_warp = shared_.bins[w][threadIdx.x].before;
      shared_.bins[w][threadIdx.x].before = in_tile;
      in_tile += in_warp;
    }
    __syncthreads();
    return own;
  }

  /// How many items of the tiles before have this thread's digit. All tiles of a batch start
  /// together, so the walk is long unless it loads several states at once.
  ROWPOOL_DEVICE count look_back(int pass, unsigned own) const {
    constexpr int in_flight = 8;
    count before = 0;
    bool is_whole = false;
#pragma unroll 1
    for (int left = static_cast<int>(tile_); !is_whole;) {
      const volatile count* from = state_of(pass, left);
      count seen[in_flight];
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        seen[i] = i < left ? from[-(i + 1) * sort_threads] : whole_prefix;
      }
#pragma unroll
      for (int i = 0; i < in_flight && !is_whole && seen[i] != 0; ++i) {
        is_whole = seen[i] >= whole_prefix;
        before += seen[i] - (is_whole ? whole_prefix : 1);
        --left;
      }
    }
    *state_of(pass, tile_) = whole_prefix | (before + own);
    return before;
  }

  const job& all_;
  memory& shared_;
  unsigned tile_;
  count first_;
  int size_;
};

template <class Key, class Position, int Rounds>
__global__ void __launch_bounds__(sort_threads, 4) radix_sort(const sort_tiles<Key, Position> all) {
  __shared__ typename tile_sorter<Key, Position, Rounds>::memory shared;
  if (threadIdx.x == 0) {
    shared.ticket = atomicAdd(all.started, 1U);
  }
  __syncthreads();
  const auto phase = static_cast<int>(shared.ticket / all.tiles);
  const tile_sorter<Key, Position, Rounds> sorter(all, shared, shared.ticket - phase * all.tiles);
  phase == 0 ? sorter.count_digits() : sorter.sort_by_digit(phase - 1);
  if (phase < all.passes) {
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      atomicAdd(all.finished, 1U);
    }
  }
}

}  // namespace rowpool::detail::gpu
