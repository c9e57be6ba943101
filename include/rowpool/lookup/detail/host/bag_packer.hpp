#pragma once

// Packs a feature's bags into tiles: short ones in groups, long ones in chunks, wide ones in
// panels.

#include <algorithm>
#include <cstdint>

#include <rowpool/lookup/detail/host/pipeline.hpp>
#include <rowpool/lookup/detail/host/resolve.hpp>

namespace rowpool::detail::host {

class bag_packer {
 public:
  bag_packer(const task_context& context, pipeline& tiles, const prepared_feature& feature,
             const bag_source& source)
      : context_(context), tiles_(tiles), feature_(feature), source_(source) {}

  /// Adds the bags of `block`, given where the first starts. Returns where the last ends.
  std::int64_t add(const output_block& block, std::int64_t position) {
    out_ = block;
    position_ = position;
    const bool wide = feature_.table.width > panel_columns && !context_.copies_rows(feature_);
    while (out_.bags > 0) {
      const bag_range first = source_.bag(out_.first_bag, position_);
      if (first.clamped) {
        context_.faults.add_bad_bag(feature_.number);
      }
      if (wide || first.size() > chunk_rows) {
        add_in_pieces(first);
      } else {
        add_group(first);
      }
    }
    return position_;
  }

 private:
  /// Adds `first`, and the ordinary bags that follow straight on from it while the tile has room.
  void add_group(const bag_range& first) {
    tile& into = tiles_.open_tile();
    const auto most =
        static_cast<std::int32_t>(std::min<std::int64_t>(out_.bags, tile_bags - into.bag_count));
    const std::int32_t room = tile_rows - into.row_count;
    const bool one_each = source_.form == bag_form::fixed && source_.length == 1;
    std::int32_t* const written_ends = into.ends.data() + into.bag_count;
    const std::int32_t bags =
        one_each ? std::min(most, room) : find_ends(first, most, room, written_ends);
    const std::int32_t* ends = one_each ? one_row_each.data() : written_ends;
    float* factors = into.factors.data() + into.bag_count;
    for (std::int32_t bag = 0; is_mean() && bag < bags; ++bag) {
      factors[bag] =
          mean_factor(first.begin + (bag == 0 ? 0 : ends[bag - 1]), first.begin + ends[bag]);
    }
    // Read first, since appending rewrites the ends if it drops any index.
    const std::int64_t end = first.begin + ends[bags - 1];
    append(into, first.begin, ends, bags, whole_result);
    move_on(bags, end);
  }

  /// Writes the ends of up to `most` bags, counted from `first.begin`, and returns how many. Stops
  /// once they have `room` rows, and before a bag that is long or that `bag_source` would clamp.
  std::int32_t find_ends(const bag_range& first, std::int32_t most, std::int32_t room,
                         std::int32_t* ends) const {
    const std::int64_t available = source_.indices.size() - first.begin;
    const auto scan = [&](auto length_of) {
      std::int64_t end = first.size();
      ends[0] = static_cast<std::int32_t>(end);
      std::int32_t bags = 1;
      for (; bags < most && end < room; ++bags) {
        const std::uint64_t length = length_of(bags);
        if (length > chunk_rows) {
          break;
        }
        end += static_cast<std::int64_t>(length);
        if (end > available) {
          break;
        }
        ends[bags] = static_cast<std::int32_t>(end);
      }
      return bags;
    };
    // Unsigned, so that a negative length is a long one. The type is chosen outside the loop.
    const auto scan_bounds = [&](const auto* bounds) {
      bounds += out_.first_bag;
      if (source_.form == bag_form::lengths) {
        return scan([=](std::int32_t bag) { return static_cast<std::uint64_t>(bounds[bag]); });
      }
      return scan([=](std::int32_t bag) {
        return static_cast<std::uint64_t>(bounds[bag + 1]) -
               static_cast<std::uint64_t>(bounds[bag]);
      });
    };
    if (source_.form == bag_form::fixed || first.clamped) {
      // The bag after a clamped one need not start where that ends.
      const std::uint64_t length =
          first.clamped ? chunk_rows + 1 : static_cast<std::uint64_t>(source_.length);
      return scan([=](std::int32_t /*bag*/) { return length; });
    }
    const void* bounds = source_.bounds.data();
    return source_.bounds.element_bytes() == 4
               ? scan_bounds(static_cast<const std::int32_t*>(bounds))
               : scan_bounds(static_cast<const std::int64_t*>(bounds));
  }

  void add_in_pieces(const bag_range& bag) {
    const float factor = is_mean() ? mean_factor(bag.begin, bag.end) : 1;
    for (int sweep = context_.sweeps_twice(feature_) ? 0 : 1; sweep < 2; ++sweep) {
      for (std::int64_t column = 0; column < feature_.table.width; column += panel_columns) {
        std::int64_t begin = bag.begin;
        do {
          const std::int64_t end = std::min(bag.end, begin + chunk_rows);
          tile& into = tiles_.open_tile();
          std::int32_t* ends = into.ends.data() + into.bag_count;
          ends[0] = static_cast<std::int32_t>(end - begin);
          into.factors.data()[into.bag_count] = factor;
          append(into, begin, ends, 1, {column, begin == bag.begin, end == bag.end, sweep == 0});
          begin = end;
        } while (begin < bag.end);
      }
    }
    move_on(1, bag.end);
  }

  /// Adds a group whose ends, and factors if it is a mean, are already written.
  void append(tile& into, std::int64_t begin, const std::int32_t* ends, std::int32_t bags,
              const piece& part) {
    bag_group& group = into.groups.data()[into.group_count++];
    group = {&feature_,      source_.weights != nullptr ? source_.weights + begin : ones.data(),
             ends,           is_mean() ? into.factors.data() + into.bag_count : ones.data(),
             out_.data,      out_.stride,
             out_.first_bag, into.row_count,
             bags,           part};
    into.row_count +=
        resolve_rows(context_, source_.indices.subspan(begin, ends[bags - 1]), group, into);
    into.bag_count += bags;
  }

  void move_on(std::int32_t bags, std::int64_t position) {
    out_.first_bag += bags;
    out_.bags -= bags;
    out_.data += out_.bags > 0 ? bags * out_.stride : 0;
    position_ = position;
  }

  [[nodiscard]] bool is_mean() const {
    return feature_.pooling == pooling::mean && !context_.sequence();
  }

  [[nodiscard]] float mean_factor(std::int64_t begin, std::int64_t end) const {
    auto divisor = static_cast<double>(end - begin);
    const bool by_weight = feature_.normalized && source_.weights != nullptr;
    if (by_weight || feature_.has_padding) {
      divisor = 0;
      for (std::int64_t i = begin; i < end; ++i) {
        const double share = by_weight ? source_.weights[i] : 1;
        divisor += feature_.is_padding(source_.indices[i]) ? 0 : share;
      }
    }
    return detail::mean_factor(divisor);
  }

  const task_context& context_;
  pipeline& tiles_;
  const prepared_feature& feature_;
  const bag_source& source_;
  output_block out_{};  ///< What is left to add.
  std::int64_t position_ = 0;
};

}  // namespace rowpool::detail::host
