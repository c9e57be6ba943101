#pragma once

// Sums the gradients of a row's occurrences, in order, in registers.
//
// A lane resolves each occurrence into a `gradient_term` in shared memory. Each lane that shares
// the row then loads its pieces of several terms before it adds the first.

#include <cstddef>
#include <cstdint>

#include <rowpool/kernels/cuda/detail/float_rows.cuh>
#include <rowpool/train/detail/row_steps.hpp>

namespace rowpool::detail::gpu {

using train::device_chunks;

/// A `contribution` in 16 bytes.
struct alignas(16) gradient_term {
  const std::byte* gradient;
  float coefficient;
  std::int32_t max_position;  ///< Negative unless it is in a max, which only some columns win.

  ROWPOOL_DEVICE static gradient_term at(const train::grouped& all, std::int32_t position) {
    const train::contribution own = train::contribution::at(all, position);
    return {own.gradient, own.coefficient, own.winners != nullptr ? position : -1};
  }

  /// A row that is a sum already.
  ROWPOOL_DEVICE static gradient_term of(const float* sum) {
    return {reinterpret_cast<const std::byte*>(sum), 1, -1};
  }
};

/// The keys of sorted positions, with one that is no row's before the first and after the last.
ROWPOOL_DEVICE train::key sorted_key(const train::grouped& all, int i) {
  const bool exists = static_cast<unsigned>(i) < static_cast<unsigned>(all.positions);
  const train::key found = all.key_in(all.sorted_keys, exists ? static_cast<unsigned>(i) : 0);
  return exists ? found : train::ignored_key;
}

/// The whole warp finds the end of a row's occurrences, none of which is before `from`. It looks
/// nearby first.
ROWPOOL_DEVICE int end_of_row(const train::grouped& all, train::key row, int from) {
#pragma unroll 1
  for (int reach = warp_lanes;; reach = min(reach, 1 << 25) * warp_lanes) {
    const int found = count_leading(min(reach, all.positions - from), [&](int i) {
      return all.key_in(all.sorted_keys, from + i) == row;
    });
    from += found;
    if (found < reach) {
      return from;
    }
  }
}

/// The whole warp finds how its terms lie. Each lane gives the gradient of its own, or null.
ROWPOOL_DEVICE float_rows gradient_rows(const train::backward_call& call, int width,
                                        const std::byte* own) {
  float_rows rows = float_rows::of(call.all.gradient_format, address_of(own), width);
  rows.in_pieces = __all_sync(all_lanes, rows.in_pieces);
  return rows;
}

ROWPOOL_DEVICE bool masks_gradient(const train::backward_call& call) {
  return call.limit > 0 || call.all.winners != nullptr;
}

ROWPOOL_DEVICE bool is_usual(const train::backward_call& call, const float_rows& gradients) {
  return gradients.format == row_format::fp32 && gradients.in_pieces && !masks_gradient(call);
}

/// Adds terms of rows of one width. If they are `Usual`, they are aligned FP32 that nothing masks.
template <bool Usual, bool Fills = false>
class gradient_adder {
 public:
  ROWPOOL_DEVICE gradient_adder(const train::backward_call& call, const float_rows& rows)
      : call_(call), rows_(rows) {}

  /// Adds `count` terms. Unusual ones take more registers, and so have half as many in flight.
  template <int InFlight, int Pieces>
  ROWPOOL_DEVICE void add_all(const gradient_term* terms, int count, const lane_columns& columns,
                              piece (&sums)[Pieces]) const {
    constexpr int batch = Usual ? InFlight : (InFlight + 1) / 2;
    // A whole warp's batch is long enough to be worth a copy without tests.
    if constexpr (batch > 4) {
#pragma unroll 1
      for (; count >= batch; count -= batch, terms += batch) {
        add_batch<batch>(terms, batch, columns, sums);
      }
    }
    constexpr int tested = batch > 4 ? 4 : batch;
#pragma unroll 1
    for (; count > 0; count -= tested, terms += tested) {
      add_batch<tested>(terms, count, columns, sums);
    }
  }

  template <int Pieces>
  ROWPOOL_DEVICE void load(const gradient_term& term, const lane_columns& columns,
                           piece (&into)[Pieces]) const {
    rows().load(term.gradient, columns, into);
  }

  template <int Pieces>
  ROWPOOL_DEVICE void add(const gradient_term& term, const lane_columns& columns,
                          piece (&values)[Pieces], piece (&sums)[Pieces]) const {
    rows().widen(values);
    if (!Usual && masks_gradient(call_)) {
#pragma unroll
      for (int p = 0; p < Pieces; ++p) {
        const int column = min(columns[p], rows_.width - 1);
        const std::uint32_t wins =
            term.max_position < 0
                ? ~0U
                : call_.all.winners_of(term.max_position)[column >> 5] >> (column & 31);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          values[p].at[i] =
              (wins >> i & 1U) != 0 ? train::clipped(values[p].at[i], call_.limit) : 0;
        }
      }
    }
#pragma unroll
    for (int c = 0; c < 4 * Pieces; ++c) {
      sums[c / 4].at[c % 4] =
          fmaf(term.coefficient, values[c / 4].at[c % 4], sums[c / 4].at[c % 4]);
    }
  }

  /// Adds the first `count` of a batch, which is at least one.
  template <int InFlight, int Pieces>
  ROWPOOL_DEVICE void add_loaded(const gradient_term* terms, int count, const lane_columns& columns,
                                 piece (&loaded)[InFlight][Pieces], piece (&sums)[Pieces]) const {
#pragma unroll
    for (int r = 0; r < InFlight && (r == 0 || r < count); ++r) {
      add(terms[r], columns, loaded[r], sums);
    }
  }

 private:
  [[nodiscard]] ROWPOOL_DEVICE float_rows rows() const {
    return Usual ? float_rows{row_format::fp32, true, rows_.width, Fills} : rows_.known<false>();
  }

  template <int InFlight, int Pieces>
  ROWPOOL_DEVICE void add_batch(const gradient_term* terms, int count, const lane_columns& columns,
                                piece (&sums)[Pieces]) const {
    // The last term stands in for any beyond it, so that no load needs a test.
    piece loaded[InFlight][Pieces];
#pragma unroll
    for (int r = 0; r < InFlight; ++r) {
      load(terms[r == 0 ? 0 : min(r, count - 1)], columns, loaded[r]);
    }
    add_loaded(terms, count, columns, loaded, sums);
  }

  const train::backward_call& call_;
  const float_rows& rows_;
};

/// The whole warp writes the sum of a row's occurrences to `out`, a piece for each lane at a time.
/// The terms of a hot row are the sums of its chunks. `terms` is shared memory for one a lane.
ROWPOOL_DEVICE void sum_row(const train::backward_call& call, gradient_term* terms, int begin,
                            int end, int width, float* out) {
  const bool is_hot = end - begin > device_chunks::least;
  const int step = is_hot ? chunk_rows : 1;
#pragma unroll 1
  for (int first = 0; first < width; first += 4 * warp_lanes) {
    piece sums[1] = {};
#pragma unroll 1
    for (int left = is_hot ? (end - begin - 1) / chunk_rows + 1 : end - begin, done = 0; left > 0;
         left -= warp_lanes, done += warp_lanes) {
      const int i = begin + step * (done + min(warp_lane(), left - 1));
      const gradient_term own = is_hot
                                    ? gradient_term::of(device_chunks::sum_of(call.all, begin, i))
                                    : gradient_term::at(call.all, call.all.sorted_positions[i]);
      __syncwarp();
      terms[warp_lane()] = own;
      __syncwarp();
      float_rows rows = gradient_rows(call, width, own.gradient);
      const lane_columns columns(lane_group(), first);
      const int count = min(warp_lanes, left);
      if (is_hot || is_usual(call, rows)) {
        rows.width = (width + 3) & ~3;  // Chunks' sums are padded to whole pieces.
        gradient_adder<true>(call, rows).add_all<8>(terms, count, columns, sums);
      } else {
        gradient_adder<false>(call, rows).add_all<8>(terms, count, columns, sums);
      }
    }
    const int column = first + 4 * warp_lane();
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (column + i < width) {
        out[column + i] = sums[0].at[i];
      }
    }
  }
  __syncwarp();
}

}  // namespace rowpool::detail::gpu
