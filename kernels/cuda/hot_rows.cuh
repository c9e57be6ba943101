#pragma once

// Sums the chunks of hot rows, with a block on each.
//
// The block resolves all of a chunk's occurrences at once. Every group of lanes then loads a batch
// of their gradients, and the sum passes from group to group in shared memory. So it has the order,
// and the bits, that one thread would give it.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/sorted_rows.cuh>

namespace rowpool::detail::gpu {

class chunk_summer {
  struct found_chunk {
    float* sum;
    int begin;
    int count;  ///< 0 if a warp found none.
    int width;
  };

  struct memory {
    gradient_term terms[chunk_rows];
    piece sums[warp_lanes];
    found_chunk found[block_warps];
  };

 public:
  ROWPOOL_DEVICE explicit chunk_summer(const train::backward_call& call)
      : call_(call), all_(call.all) {}

  /// The whole block sums the chunks at every `blocks`-th place from its own number on. There are
  /// at most as many such places as it has threads.
  ROWPOOL_DEVICE void run(int blocks) const {
    const auto place_of = [&](int lane) {
      return static_cast<int>(blockIdx.x) +
             prevent_hoisting(blocks) * (warp() + block_warps * lane);
    };
    unsigned left = __ballot_sync(all_lanes, may_have_chunk(place_of(warp_lane())));
#pragma unroll 1
    for (; __syncthreads_or(left != 0) != 0; left &= left - 1) {
      set_for_warp(shared().found[warp()],
                   left != 0 ? chunk_at(place_of(first_lane_of(left))) : found_chunk{});
      __syncthreads();
#pragma unroll 1
      for (const found_chunk& each : shared().found) {
        if (each.count > 0) {
          sum(each);
        }
      }
    }
  }

 private:
  ROWPOOL_DEVICE static memory& shared() {
    __shared__ memory own;
    return own;
  }

  ROWPOOL_DEVICE static int warp() { return static_cast<int>(threadIdx.x) / warp_lanes; }

  /// A hot row reaches half its least length to one side of its owner or the other.
  [[nodiscard]] ROWPOOL_DEVICE bool may_have_chunk(int place) const {
    if (place >= device_chunks::places(all_.positions)) {
      return false;
    }
    const bool first = device_chunks::is_for_first(place);
    const int owner = device_chunks::owner_of(place);
    const int reach = (first ? device_chunks::least : chunk_rows) / 2;
    const train::key row = sorted_key(all_, owner);
    const train::key before = sorted_key(all_, owner - reach);
    const train::key after = sorted_key(all_, owner + reach);
    const train::key outside = sorted_key(all_, device_chunks::start_of(place) - 1);
    return (row < all_.trained_keys) & ((before == row) | (after == row)) &
           ((outside == row) != first);
  }

  /// For the whole warp.
  [[nodiscard]] ROWPOOL_DEVICE found_chunk chunk_at(int place) const {
    const int owner = device_chunks::owner_of(place);
    const train::key row = sorted_key(all_, owner);
    const int from = device_chunks::is_for_first(place) ? device_chunks::start_of(place) : 0;
    const int start = from + count_leading(owner - from, [&](int i) {
                        return all_.key_in(all_.sorted_keys, from + i) < row;
                      });
    const int end = owner + count_leading(min(2 * chunk_rows, all_.positions - owner), [&](int i) {
                      return all_.key_in(all_.sorted_keys, owner + i) == row;
                    });
    const train::chunk own = device_chunks::at(place, start, end);
    return {device_chunks::sum_of(all_, own.row_start, own.begin), own.begin, own.end - own.begin,
            static_cast<int>(table_of_row(all_, row).weights.width)};
  }

  ROWPOOL_DEVICE void sum(const found_chunk& chunk) const {
    constexpr int each = chunk_rows / block_threads;
    static_assert(each * block_threads == chunk_rows);
    std::int32_t positions[each];
#pragma unroll
    for (int r = 0; r < each; ++r) {
      const int i = r * block_threads + static_cast<int>(threadIdx.x);
      positions[r] = all_.sorted_positions[chunk.begin + min(i, chunk.count - 1)];
    }
    std::uintptr_t addresses = 0;
#pragma unroll
    for (int r = 0; r < each; ++r) {
      const gradient_term own = gradient_term::at(all_, positions[r]);
      shared().terms[r * block_threads + threadIdx.x] = own;
      addresses |= address_of(own.gradient);
    }
    float_rows rows = float_rows::of(all_.gradient_format, addresses, chunk.width);
    rows.in_pieces = __syncthreads_and(rows.in_pieces) != 0;
#pragma unroll 1
    for (int column = 0; column < chunk.width; column += 4 * warp_lanes) {
      is_usual(call_, rows) ? relay<true>(chunk, rows, column) : relay<false>(chunk, rows, column);
    }
  }

  /// Sums a piece for each lane of a group. The warps take turns, and each loads its next batches
  /// while the others add theirs.
  template <bool Usual>
  ROWPOOL_DEVICE void relay(const found_chunk& chunk, const float_rows& rows, int column) const {
    constexpr int batch = Usual ? 8 : 4;
    const gradient_adder<Usual> adder(call_, rows);
    const lane_group group(training_lanes(lane_pieces * rows.width));
    const lane_columns columns(group, column);
    const int turn = batch * group.count();
    const int count = chunk.count;
    int own = warp() * turn + batch * group.number();
    piece loaded[batch][1] = {};
    const auto load = [&]() ROWPOOL_INLINED {
      if (own < count) {
#pragma unroll
        for (int r = 0; r < batch; ++r) {
          adder.load(shared().terms[own + r], columns, loaded[r]);
        }
      }
    };
    const auto add = [&]() ROWPOOL_INLINED {
      piece sums[1] = {own > 0 ? shared().sums[group.lane] : piece{}};
      if (own + batch < count) {
        adder.add_loaded(shared().terms + own, batch, columns, loaded, sums);
        shared().sums[group.lane] = sums[0];
      } else if (columns[0] < rows.width) {
        adder.add_loaded(shared().terms + own, count - own, columns, loaded, sums);
        pack_at<4>(chunk.sum + columns[0]) = sums[0];
      }
    };
    load();
#pragma unroll 1
    for (int first = 0; first < count; first += turn) {
      if (own < first + turn) {
#pragma unroll 1
        for (int next = first; next < min(first + turn, count); next += batch) {
          if (next == own) {
            add();
          }
          __syncwarp();
        }
        own += block_warps * turn;
        load();
      }
      __syncthreads();
    }
  }

  const train::backward_call& call_;
  const train::grouped& all_;
};

}  // namespace rowpool::detail::gpu
