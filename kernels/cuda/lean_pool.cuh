#pragma once

// The lean pooled lookup, for sums and plain means of rows that all take one reader, into aligned
// floats. lean_rows.cuh has its grid.
//
// A warp takes a run of up to `lean_run_bags` bags, and each group some consecutive ones. A group's
// loads run on across its bags. Where one ends, it stores the sum from registers and starts the
// next. Every column takes its rows in index order, so the bits are those of the general kernel.
//
// A run stops before a bag that is longer than a chunk or has bad offsets, which the whole warp
// then takes by itself (whole_bag.cuh).

#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>

#include "lean_rows.cuh"
#include "whole_bag.cuh"

namespace rowpool::detail::gpu {

/// One lane's columns of a sum of rows that have no weights, and FP16 scales if any.
template <class Reader>
struct unweighted_sum : accumulator<Reader, false, loop_size::plain> {
  using decoder = typename Reader::decoder;
  static constexpr int word_values = Reader::values / Reader::words;
  /// The codecs of floats add no scale.
  static constexpr bool has_own_add = requires { decoder::unit(0); }
  &&Reader::is_scaled == Reader::has_bias;

  template <class Words>
  ROWPOOL_DEVICE void add_row(const scaled_words<Words>& row, const decoder& codec) {
    if constexpr (has_own_add) {
#pragma unroll
      for (int w = 0; w < Reader::words; ++w) {
        codec.add(row.words.at[w], row.factors.scale, this->columns.at + w * word_values);
      }
      this->biases += row.factors.bias;
    } else if constexpr (!Reader::is_scaled) {
      const auto values = decode<Reader>(row, codec);
#pragma unroll
      for (int i = 0; i < Reader::values; ++i) {
        this->columns.at[i] += values.at[i];
      }
    } else {
      unweighted_sum::accumulator::add_row(row, codec);
    }
  }

  ROWPOOL_DEVICE void add_biases() {
    if constexpr (has_own_add) {
#pragma unroll
      for (int i = 0; i < Reader::values; ++i) {
        this->columns.at[i] *= decoder::unit(i % word_values);
      }
    }
    unweighted_sum::accumulator::add_biases();
  }
};

/// `Weighted` also serves rows with FP32 scales, and those with a scale and no bias.
template <class Reader, bool Weighted>
class bag_streamer {
  using rows = lean_rows<Reader, Weighted>;
  using running_sum = std::conditional_t<Weighted, accumulator<Reader, false, loop_size::plain>,
                                         unweighted_sum<Reader>>;

  struct shared_run {
    typename rows::tile tile;
    /// Where each bag starts, and the last ends, counted from `begin`. One more is read and not
    /// used.
    int starts[lean_run_bags + 2];
    std::int64_t begin;
    int count;
    int common_size;  ///< Of all bags, or -1.
  };

 public:
  ROWPOOL_DEVICE explicit bag_streamer(warp_context& context)
      : context_(context), run_(in_tile<shared_run>(context)) {}

  /// Lanes find the next `count` bags. Returns how many come before an unusual one.
  ROWPOOL_DEVICE int locate(int count) const {
    const feature_share& share = context_.share;
    const int lane = warp_lane();
    const std::int64_t limit = share.source.indices.size() + 1;
    std::int64_t begin = 0;
    int first_size = 0;
    bool all_equal = true;
#pragma unroll
    for (int done = 0; done < lean_run_bags && (done == 0 || done < count); done += warp_lanes) {
      const bag_range range = find_bag(context_.item + min(done + lane, count - 1));
      begin = done == 0 ? __shfl_sync(all_lanes, range.begin, 0) : begin;
      const std::int64_t size = wrapping_sum(range.end, -range.begin);
      const bool usual = is_below(range.begin, limit) & is_below(range.end, limit) &
                         is_below(size, chunk_rows + 1);
      if (const unsigned unusual = __ballot_sync(all_lanes, !usual); unusual != 0) {
        count = done + __ffs(static_cast<int>(unusual)) - 1;
      }
      first_size = done == 0 ? __shfl_sync(all_lanes, static_cast<int>(size), 0) : first_size;
      all_equal &= static_cast<int>(size) == first_size;
      run_.starts[1 + done + lane] = static_cast<int>(range.end - begin);
    }
    all_equal = __all_sync(all_lanes, all_equal);
    if (lane == 0) {
      run_.starts[0] = 0;
      run_.begin = begin;
      run_.count = count;
      run_.common_size = all_equal ? first_size : -1;
    }
    __syncwarp();
    return count;
  }

  /// Pools the bags that `locate` found, and returns how many those are.
  ROWPOOL_DEVICE int pool(const device_output& out) const {
    const rows kept(context_, run_.tile);
    const auto reader = [&] { return rows::is_tight ? rows(context_, run_.tile) : kept; };
    const auto [first, end] =
        run_.common_size >= 0 ? kept.share_of(run_.count) : share_by_indices();
    const int* bag = run_.starts + first;
    progress at{bag, end - first, first < end ? bag[1] - bag[0] : -1,
                kept.place_in(out.data + (context_.item + first) * out.stride +
                                  context_.feature.column * out.element_bytes,
                              Reader::values * out.element_bytes)};
    at.sum.clear();
    if (at.left == 0) {
      end_bag(out, kept, is_mean(), at, 0);
    }
#pragma unroll 1
    for (bool has_rows = run_.starts[run_.count] > 0; has_rows;) {
      __syncwarp();
      const int stop = at.bag[at.bags_left];
      const int position = at.bags_left > 0 ? at.bag[1] - at.left : stop;
      reader().resolve(lookup_kind::pooled, run_.begin, position, stop);
      if (run_.common_size == 1) {
        write_single_rows(out, reader(), at);
        break;
      }
      has_rows = __any_sync(all_lanes, stop - position > reader().capacity());
      pool_tile(out, reader(), at, stop - position);
    }
    return run_.count;
  }

 private:
  /// All that a group keeps from one tile to the next. Resolving a tile needs the other registers.
  struct progress {
    const int* bag;  ///< Among the run's `starts`.
    int bags_left;
    int left;  ///< The rows of the bag in hand that are still to add. Negative after the last.
    std::byte* to;
    running_sum sum;
  };

  [[nodiscard]] ROWPOOL_DEVICE bool is_mean() const {
    return context_.feature.pooling == pooling::mean;
  }

  /// Stores the bag in hand, which ends after `done` rows, and any empty ones after it.
  ROWPOOL_DEVICE static void end_bag(const device_output& out, const rows& reader, bool divides,
                                     progress& at, int done) {
#pragma unroll 1
    do {
      at.sum.add_biases();
      const int end = at.bag[1];
      const int next_end = at.bag[2];
      if (divides) {
        const float factor = mean_factor(end - at.bag[0]);
#pragma unroll
        for (int i = 0; i < Reader::values; ++i) {
          at.sum.columns.at[i] *= factor;
        }
      }
      reader.store_as(out.layout.format, at.sum.columns, at.to);
      at.to += out.stride;
      at.sum.clear();
      at.sum.biases = 0;
      ++at.bag;
      at.left = --at.bags_left > 0 ? next_end - end + done : -1;
    } while (at.left == done);
  }

  /// Takes as many of the group's next `count` rows as a tile holds.
  ROWPOOL_DEVICE void pool_tile(const device_output& out, const rows& reader, progress& at,
                                int count) const {
    const auto codec = reader.decoder();
    const bool divides = is_mean();
    auto* next = reader.listed();
#pragma unroll 1
    for (unsigned batches =
             (min(count, reader.capacity()) + rows::in_flight - 1U) / rows::in_flight;
         batches != 0; --batches, at.left -= rows::in_flight, next += rows::in_flight) {
      typename rows::batch loaded;
      reader.load(next, loaded);
#pragma unroll
      for (int r = 0; r < rows::in_flight; ++r) {
        at.sum.add_row(rows::loader::open(loaded[r], factors_of(next[r]), codec), codec);
        if (at.left == r + 1) {
          end_bag(out, reader, divides, at, r + 1);
        }
      }
    }
  }

  /// For a run whose bags all have one row, and so fit in one tile.
  ROWPOOL_DEVICE void write_single_rows(const device_output& out, const rows& reader,
                                        const progress& at) const {
    const auto codec = reader.decoder();
    reader.write_each(reader.listed(), at.bags_left, at.to, out.stride, codec,
                      [&](const auto& opened, std::byte* place) ROWPOOL_INLINED {
                        running_sum one;
                        one.clear();
                        one.add_row(opened, codec);
                        one.add_biases();
                        reader.store_as(out.layout.format, one.columns, place);
                      });
  }

  /// The first and the end of this group's bags: those whose middles lie in its share of the
  /// indices.
  [[nodiscard]] ROWPOOL_DEVICE int2 share_by_indices() const {
    const lane_group group(context_.feature.lanes);
    const int count = run_.count;
    // A bag counts as an index too. Half of a mean bag stands in for half of each.
    const unsigned total = run_.starts[count] + count;
    const unsigned mark = total * group.first / warp_lanes + total / (2 * count);
    int first = 0;
#pragma unroll 1
    for (int step = group.first > 0 ? 1 << log2_of((count - 1) | 1) : 0; step > 0; step >>= 1) {
      // `locate` wrote past the run too. Whatever is there, a later mark never finds an earlier
      // bag.
      const int bag = first + step;
      first = static_cast<unsigned>(run_.starts[bag]) + bag <= mark ? bag : first;
    }
    first = min(first, count);
    const int next = __shfl_down_sync(all_lanes, first, group.size % warp_lanes);
    return {first, group.first + group.size < warp_lanes ? next : count};
  }

  /// Offsets are not clamped. Any other bag that needs that ends before it begins.
  [[nodiscard]] ROWPOOL_DEVICE bag_range find_bag(std::int64_t number) const {
    const feature_share& share = context_.share;
    if (share.source.form == bag_form::offsets) {
      return with_values(share.source.bounds, [&](const auto* offsets) {
        return bag_range{__ldg(offsets + number), __ldg(offsets + number + 1), false};
      });
    }
    const bag_range range = share.bag(number);
    return {range.begin, range.clamped ? -1 : range.end, false};
  }

  warp_context& context_;
  shared_run& run_;
};

/// The whole warp pools the context's `item`.
template <class Reader>
ROWPOOL_DEVICE bag_outcome pool_unusual_bag(const device_lookup& call, warp_context& context) {
  const bag_range range = context.share.bag(context.item);
  if (range.clamped) {
    context.tile.note_fault();
  }
  __syncwarp();
  const auto result = [&] {
    return call.out.data + context.item * call.out.stride +
           context.feature.column * call.out.element_bytes;
  };
  if (queue_or_open(call, context, context.item, range, result())) {
    return bag_outcome::queued;
  }
  consume_bag<one_reader<Reader>, loop_size::lean>(
      context.reader(), [&](int column, float value) ROWPOOL_INLINED {
        set_float_at(result(), call.out.layout.format, column, value);
      });
  return bag_outcome::written;
}

template <class Reader, bool Weighted>
__global__ void ROWPOOL_HALF_OCCUPANCY pool_lean(const device_lookup call) {
  auto& context = warp_shared<warp_context>();
  clear_unused_counts(call);
  if (!claim_items(call, lookup_kind::pooled, true, context) ||
      !lean_rows<Reader, Weighted>::has_panel(context.feature)) {
    return;
  }
  for_each_run(context, lean_run_bags, [&](int count) ROWPOOL_INLINED {
    const bag_streamer<Reader, Weighted> streamer(context);
    bag_outcome outcome;
    if (streamer.locate(count) > 0) {
      count = streamer.pool(call.out);
      outcome = prevent_hoisting(bag_outcome::written);
    } else {
      // The first panel's warp does what concerns whole rows.
      outcome =
          panel_number() == 0 ? pool_unusual_bag<Reader>(call, context) : bag_outcome::written;
      count = 1;
    }
    const int suspect = panel_number() == 0 && context.tile.has_fault != 0 ? count : 0;
#pragma unroll 1
    for (int number = 0; number < suspect; ++number) {
      // The addresses that this works out are not worth registers above. For scaled rows, nvcc
      // makes the loops above longer beside the lean report.
      report_bag<!Reader::is_scaled>(call, (&context)[prevent_hoisting(0)], context.item + number,
                                     outcome);
    }
    return count;
  });
}

}  // namespace rowpool::detail::gpu
