#pragma once

#include <cstdint>

#include <rowpool/lookup/detail/vbe_words.hpp>

namespace rowpool {

/// One lookup's share of a `vbe_layout`. Its bags are ordered feature, rank, sample. A block, the
/// bags of one feature from one rank, is a dense [samples, width] matrix in the output.
class vbe_part {
 public:
  /// A placeholder, which lookups refuse.
  vbe_part() = default;

  /// False for a placeholder.
  [[nodiscard]] ROWPOOL_HOST_DEVICE bool valid() const { return words_ != nullptr; }
  /// The lookup's features.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t features() const { return features_; }
  /// The ranks that the output is divided among.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t ranks() const { return at_.ranks; }
  /// The output elements of one bag of a feature.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t width(std::int64_t feature) const {
    return words_[at_.width(feature)];
  }

  /// The number, within the lookup, of a block's first bag. `rank` may be `ranks()`.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t first_bag(std::int64_t feature,
                                                           std::int64_t rank = 0) const {
    return words_[at_.bag(feature, rank)];
  }

  /// The bags of one block, of one feature, and of the lookup.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t bags(std::int64_t feature,
                                                      std::int64_t rank) const {
    return first_bag(feature, rank + 1) - first_bag(feature, rank);
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t bags(std::int64_t feature) const {
    return first_bag(feature, ranks()) - first_bag(feature);
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t bags() const {
    return features_ == 0 ? 0 : first_bag(features_ - 1, ranks());
  }

  /// The element of the output at which a block starts.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t output_offset(std::int64_t rank,
                                                               std::int64_t feature) const {
    return words_[at_.block(feature, rank)];
  }

  /// The elements that the whole shared buffer needs.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t output_size() const { return *output_size_; }

  /// The start of the storage that the layout was made in.
  [[nodiscard]] const std::int64_t* storage() const { return output_size_; }

 private:
  friend class vbe_layout;

  const std::int64_t* words_ = nullptr;
  const std::int64_t* output_size_ = nullptr;
  std::int64_t features_ = 0;
  detail::vbe_words at_{0};
};

/// Where the bags of one or more lookups go in one buffer. Made by `make_vbe_layout`.
///
/// It borrows the storage that it was made in. Making a layout with the same features and ranks in
/// the same storage gives this one, and its parts, the new batch sizes.
class vbe_layout {
 public:
  /// The lookups that share the output.
  [[nodiscard]] std::int64_t lookups() const { return lookups_; }
  /// The ranks that the output is divided among.
  [[nodiscard]] std::int64_t ranks() const { return ranks_; }

  /// The elements that the buffer needs.
  [[nodiscard]] std::int64_t output_size() const { return storage_[0]; }

  /// The elements in all of one rank's blocks. In a packed layout they are consecutive, so these
  /// are the send counts of an all-to-all.
  [[nodiscard]] std::int64_t rank_size(std::int64_t rank) const {
    std::int64_t size = 0;
    for (std::int64_t lookup = 0; lookup < lookups_; ++lookup) {
      const vbe_part each = part(lookup);
      for (std::int64_t f = 0; f < each.features(); ++f) {
        size += each.bags(f, rank) * each.width(f);
      }
    }
    return size;
  }

  /// The share of one lookup, or a placeholder if there is no such lookup.
  [[nodiscard]] vbe_part part(std::int64_t lookup = 0) const {
    vbe_part share;
    if (lookup >= 0 && lookup < lookups_) {
      const std::int64_t* first_feature = storage_ + 1 + lookup;
      share.at_ = {ranks_};
      share.words_ =
          storage_ + detail::vbe_header_size(lookups_) + share.at_.width(first_feature[0]);
      share.output_size_ = storage_;
      share.features_ = first_feature[1] - first_feature[0];
    }
    return share;
  }

 private:
  friend class detail::vbe_builder;

  vbe_layout(const std::int64_t* storage, std::int64_t lookups, std::int64_t ranks)
      : storage_(storage), lookups_(lookups), ranks_(ranks) {}

  const std::int64_t* storage_;
  std::int64_t lookups_;
  std::int64_t ranks_;
};

}  // namespace rowpool
