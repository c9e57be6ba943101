#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <rowpool/io/requests.hpp>

namespace rowpool::bench {

/// What a variable batch stands for: a fixed one, in which runs of samples share a bag. Each rank
/// has as many samples as its largest feature has bags.
class full_batch {
 public:
  /// None if some samples would have no bag.
  static std::optional<full_batch> of(const io::stored_request& variable);

  [[nodiscard]] std::int64_t samples() const { return samples_; }

  /// For each rank, [features][its samples]: the bag that each has, among the rank's.
  [[nodiscard]] const std::vector<std::vector<std::int64_t>>& bags_by_rank() const { return bags_; }

  /// The fixed batch, for any request of that shape with offsets in order.
  [[nodiscard]] io::stored_request spell_out(const io::stored_request& variable) const;

 private:
  std::int64_t samples_ = 0;
  std::vector<std::vector<std::int64_t>> bags_;
};

}  // namespace rowpool::bench
