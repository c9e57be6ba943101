#include "benchmarks/bench/inputs/full_batch.hpp"

#include <algorithm>
#include <utility>

#include "benchmarks/bench/runners/backend.hpp"

namespace rowpool::bench {

std::optional<full_batch> full_batch::of(const io::stored_request& variable) {
  const std::int64_t features = std::ssize(variable.batch_sizes) / variable.ranks;
  const auto sizes = view(variable.batch_sizes.data(), features, variable.ranks);
  full_batch made;
  for (std::int64_t rank = 0; rank < variable.ranks; ++rank) {
    std::int64_t samples = 0;
    for (std::int64_t f = 0; f < features; ++f) {
      samples = std::max(samples, sizes(f, rank));
    }
    made.samples_ += samples;
    require_memory(8 * static_cast<double>(features * made.samples_), "the full batch");
    std::vector<std::int64_t>& own = made.bags_.emplace_back();
    for (std::int64_t f = 0; f < features; ++f) {
      if (sizes(f, rank) == 0 && samples > 0) {
        return std::nullopt;
      }
      for (std::int64_t sample = 0; sample < samples; ++sample) {
        own.push_back(sample * sizes(f, rank) / samples);
      }
    }
  }
  return made;
}

io::stored_request full_batch::spell_out(const io::stored_request& variable) const {
  const bags from = variable.view();
  const std::int64_t features = std::ssize(variable.batch_sizes) / variable.ranks;
  std::vector<std::int64_t> source_bags;
  std::vector<std::int64_t> offsets = {0};
  std::int64_t first_bag = 0;
  for (std::int64_t block = 0; block < features * variable.ranks; ++block) {
    const std::vector<std::int64_t>& own = bags_.data()[block % variable.ranks];
    const std::int64_t samples = std::ssize(own) / features;
    for (std::int64_t sample = 0; sample < samples; ++sample) {
      const std::int64_t bag = source_bags.emplace_back(
          first_bag + own.data()[block / variable.ranks * samples + sample]);
      if (from.offsets[bag] < 0 || from.offsets[bag] > from.offsets[bag + 1] ||
          from.offsets[bag + 1] > from.indices.size()) {
        refuse("bag {} has bad offsets, so it has no place in a full batch", bag);
      }
      offsets.push_back(offsets.back() + from.offsets[bag + 1] - from.offsets[bag]);
    }
    first_bag += variable.batch_sizes.data()[block];
  }
  require_memory(12 * static_cast<double>(offsets.back()), "the full batch");
  const auto repeat = [&]<class T>(const std::vector<T>& values) {
    std::vector<T> repeated;
    for (std::size_t i = 0; !values.empty() && i < source_bags.size(); ++i) {
      repeated.insert(repeated.end(), values.begin() + from.offsets[source_bags[i]],
                      values.begin() + from.offsets[source_bags[i] + 1]);
    }
    return repeated;
  };
  return {
      std::visit([&](const auto& ids) { return io::index_vector(repeat(ids)); }, variable.indices),
      std::move(offsets), repeat(variable.weights)};
}

}  // namespace rowpool::bench
