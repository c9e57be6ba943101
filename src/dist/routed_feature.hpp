#pragma once

// One feature of a rank's own request, divided among the shards of its table.

#include <span>
#include <vector>

#include <rowpool/lookup/detail/bag_source.hpp>
#include <rowpool/storage/detail/staged_request.hpp>

#include "src/dist/topology.hpp"

namespace rowpool::dist::detail {

/// Reused from batch to batch, so that it seldom allocates.
class routed_feature {
 public:
  /// What goes to one shard.
  struct share {
    std::span<const std::int32_t> lengths;
    std::span<const std::int64_t> ids;
    const float* weights;           ///< Or null.
    const std::int64_t* positions;  ///< Of a row-wise sequence's ids, among the feature's.
  };

  /// `keys` are the checked ids in the bags of `source`, as `staged_request` makes them.
  status route(const topology& all, int number, const bag_source& source,
               const storage::detail::staged_request::feature_keys& keys);

  [[nodiscard]] share share_of(int part) const;
  [[nodiscard]] std::int64_t size() const { return std::ssize(whole_.ids); }

  /// For a row-wise mean, what multiplies the sum of each bag's shares.
  [[nodiscard]] std::span<const float> factors() const { return factors_; }
  /// The positions of a row-wise sequence that no shard has a row for.
  [[nodiscard]] std::span<const std::int64_t> absent() const { return absent_; }

 private:
  struct id_lists {
    std::vector<std::int32_t> lengths;
    std::vector<std::int64_t> ids;
    std::vector<float> weights;
    std::vector<std::int64_t> positions;
  };

  void find_factors(const feature& spec);
  void divide_by_rows(const topology& all, int table);

  share whole_{};
  const std::int32_t* marks_ = nullptr;  ///< For each id: 0, `pruned` or `padding_slot`.
  std::vector<std::int32_t> lengths_;
  std::vector<float> factors_;
  std::vector<std::int64_t> absent_;
  std::vector<id_lists> parts_;  ///< Empty unless the table is row-wise.
};

}  // namespace rowpool::dist::detail
