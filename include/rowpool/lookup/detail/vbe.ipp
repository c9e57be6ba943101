#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <rowpool/core/detail/checks.hpp>
#include <rowpool/lookup/vbe.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool {

namespace detail {

/// Checks everything before it writes, so that a refusal leaves an earlier layout as it was.
class vbe_builder {
 public:
  vbe_builder(std::span<const vbe_lookup> lookups, std::span<std::int64_t> storage)
      : lookups_(lookups), storage_(storage) {}

  result<vbe_layout> build() {
    ROWPOOL_TRY(check_shapes());
    ROWPOOL_TRY(check_sizes());
    if (placed_by_caller()) {
      ROWPOOL_TRY(check_overlap());
    }
    write_bags();
    write_blocks();
    return vbe_layout(storage_.data(), std::ssize(lookups_), ranks_);
  }

 private:
  /// Far beyond any memory, yet small enough that sums and byte counts cannot overflow.
  static constexpr std::int64_t size_limit = std::int64_t{1} << 58;

  struct block {
    const vbe_lookup* lookup;
    std::int64_t feature;
    std::int64_t rank;

    [[nodiscard]] std::int64_t width() const { return lookup->widths.data()[feature]; }
    [[nodiscard]] std::int64_t samples() const { return lookup->batch_sizes(feature, rank); }
    [[nodiscard]] std::int64_t size() const { return samples() * width(); }
    [[nodiscard]] std::int64_t start() const { return (*lookup->output_offsets)(rank, feature); }
  };

  [[nodiscard]] bool placed_by_caller() const { return lookups_[0].output_offsets.has_value(); }
  [[nodiscard]] std::int64_t blocks() const { return features_ * ranks_; }

  /// Blocks are numbered in packed order.
  [[nodiscard]] block block_at(std::int64_t number) const {
    block found{lookups_.data(), number % features_, number / features_};
    while (found.feature >= std::ssize(found.lookup->widths)) {
      found.feature -= std::ssize(found.lookup->widths);
      ++found.lookup;
    }
    return found;
  }

  [[nodiscard]] std::string name(const block& each) const {
    return concat("lookup ", each.lookup - lookups_.data(), ", feature ", each.feature, ", rank ",
                  each.rank);
  }

  static status check_matrix(std::string_view name, const tensor_view<const std::int64_t, 2>& given,
                             std::int64_t rows, std::int64_t columns) {
    if (given.shape[0] != rows || given.shape[1] != columns) {
      return invalid(name, " is ", given.shape[0], " x ", given.shape[1], "; expected ", rows,
                     " x ", columns);
    }
    return check_array(name, given.data, given.size(), sizeof(std::int64_t));
  }

  [[nodiscard]] status check_shape(const vbe_lookup& lookup) const {
    const std::int64_t features = std::ssize(lookup.widths);
    ROWPOOL_TRY(
        check_matrix("batch_sizes [features, ranks]", lookup.batch_sizes, features, ranks_));
    if (lookup.output_offsets.has_value() != placed_by_caller()) {
      return invalid("output_offsets must be given for all lookups or for none");
    }
    return lookup.output_offsets ? check_matrix("output_offsets [ranks, features]",
                                                *lookup.output_offsets, ranks_, features)
                                 : status{};
  }

  status check_shapes() {
    if (lookups_.empty()) {
      return invalid("there are no lookups; expected at least one");
    }
    ranks_ = lookups_[0].batch_sizes.shape[1];
    ROWPOOL_TRY(check_ranks(ranks_));
    for (const vbe_lookup& lookup : lookups_) {
      ROWPOOL_TRY(about(check_shape(lookup), "lookup ", &lookup - lookups_.data()));
      features_ += std::ssize(lookup.widths);
    }
    const std::int64_t needed = vbe_storage_size(features_, ranks_, std::ssize(lookups_));
    if (std::ssize(storage_) < needed) {
      return invalid("storage has ", storage_.size(), " words; expected ", needed,
                     ", from vbe_storage_size()");
    }
    return {};
  }

  [[nodiscard]] status check_sizes() const {
    std::int64_t total = 0;
    for (std::int64_t number = 0; number < blocks(); ++number) {
      const block each = block_at(number);
      if (each.width() < 1 || each.samples() < 0) {
        return invalid(name(each), ": ", each.samples(), " samples of width ", each.width(),
                       "; expected 0 or more, of width 1 or more");
      }
      if (!product_fits(each.samples(), each.width()) || each.size() > size_limit - total) {
        return invalid(name(each), ": ", each.samples(), " samples exceed the address space");
      }
      total += each.size();
      if (placed_by_caller() && (each.start() < 0 || each.start() > size_limit)) {
        return invalid(name(each), ": the output offset is ", each.start(), "; expected from 0 to ",
                       size_limit);
      }
    }
    return {};
  }

  status check_overlap() {
    std::int64_t* order = feature_words() + features_ * vbe_words{ranks_}.size();
    std::int64_t count = 0;
    for (std::int64_t number = 0; number < blocks(); ++number) {
      if (block_at(number).size() > 0) {
        order[count++] = number;
      }
    }
    std::sort(order, order + count, [this](std::int64_t a, std::int64_t b) {
      return block_at(a).start() < block_at(b).start();
    });
    for (std::int64_t i = 1; i < count; ++i) {
      const block before = block_at(order[i - 1]);
      const block after = block_at(order[i]);
      if (before.start() + before.size() > after.start()) {
        return invalid("output blocks overlap: ", name(before), " covers ", before.start(), " to ",
                       before.start() + before.size(), ", and ", name(after), " starts at ",
                       after.start());
      }
    }
    return {};
  }

  std::int64_t* feature_words() { return storage_.data() + vbe_header_size(std::ssize(lookups_)); }

  void write_bags() {
    const vbe_words at{ranks_};
    std::int64_t* words = feature_words();
    std::int64_t* first_feature = storage_.data() + 1;
    std::int64_t f = 0;
    for (const vbe_lookup& lookup : lookups_) {
      *first_feature++ = f;
      std::int64_t bag = 0;
      for (std::int64_t own = 0; own < std::ssize(lookup.widths); ++own, ++f) {
        words[at.width(f)] = lookup.widths.data()[own];
        for (std::int64_t rank = 0; rank < ranks_; ++rank) {
          words[at.bag(f, rank)] = bag;
          bag += lookup.batch_sizes(own, rank);
        }
        words[at.bag(f, ranks_)] = bag;
      }
    }
    *first_feature = f;
  }

  void write_blocks() {
    std::int64_t end = 0;
    for (std::int64_t number = 0; number < blocks(); ++number) {
      const block each = block_at(number);
      const std::int64_t start = placed_by_caller() ? each.start() : end;
      feature_words()[vbe_words{ranks_}.block(number % features_, each.rank)] = start;
      end = each.size() > 0 ? std::max(end, start + each.size()) : end;
    }
    storage_[0] = end;
  }

  std::span<const vbe_lookup> lookups_;
  std::span<std::int64_t> storage_;
  std::int64_t features_ = 0;
  std::int64_t ranks_ = 0;
};

}  // namespace detail

ROWPOOL_COMPILED result<vbe_layout> make_vbe_layout(std::span<const vbe_lookup> lookups,
                                                    std::span<std::int64_t> storage) {
  return detail::vbe_builder(lookups, storage).build();
}

}  // namespace rowpool
