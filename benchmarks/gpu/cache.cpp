#include <rowpool/cache/primitives.hpp>

#include "benchmarks/gpu/cases.hpp"

namespace rowpool::gpu_cases {
namespace {

constexpr std::int64_t cached_ids = 1 << 28;

/// Skewed batches of keys, and an LRU cache that cannot hold them all, so that each has misses.
class cache_trial {
 public:
  static constexpr std::size_t batches = 8;

  explicit cache_trial(const rig& on)
      : stream_(on.stream),
        exec_(on.stream.executor()),
        size_(20 * on.given.batch),
        workspace_(cache::workspace_bytes(exec_, size_).value()),
        memory_(cache::directory_bytes(size_, cache::policy::lru).value()),
        directory_(cache::place_directory(memory_.span(), size_, cache::policy::lru).value()),
        counts_(batches + 1),
        slots_(size_),
        found_(size_),
        missed_keys_(size_),
        missed_slots_(size_),
        victims_(size_) {
    cudart::require(cudaMemsetAsync(memory_.data(), 0, memory_.size(), stream_.get()));
    bench::random_stream random(4, 0);
    const bench::id_sampler sample(cached_ids, 1.05);
    std::vector<std::int64_t> keys(static_cast<std::size_t>(size_));
    for (std::size_t batch = 0; batch < batches; ++batch) {
      std::ranges::generate(keys, [&] { return sample(random); });
      keys_.emplace_back(stream_, keys);
      distinct_.emplace_back(size_);
      unique(batch);
    }
    check(keys);
  }

  [[nodiscard]] std::int64_t size() const { return size_; }

  void unique(std::size_t batch) const {
    cache::unique(exec_, keys_[batch].span(), distinct(batch), workspace_.span(), cached_ids - 1)
        .throw_if_error();
  }

  void lookup(std::size_t batch) const {
    cache::lookup(exec_, directory_, keys_[batch].span(), found_.span()).throw_if_error();
  }

  void populate(std::size_t batch) {
    cache::populate(exec_, directory_, distinct(batch),
                    {slots_.span(), missed_keys_.span(), missed_slots_.span(), victims_.span(),
                     counts_.data() + batches},
                    {.time = ++time_, .workspace = workspace_.span()})
        .throw_if_error();
  }

 private:
  [[nodiscard]] cache::distinct_keys distinct(std::size_t batch) const {
    return {distinct_[batch].span(), counts_.data() + batch};
  }

  /// Takes the last batch, which has these keys, through all three calls.
  void check(const std::vector<std::int64_t>& keys) {
    constexpr std::size_t last = batches - 1;
    populate(last);
    lookup(last);
    std::vector<std::int64_t> sorted = keys;
    std::ranges::sort(sorted);
    sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
    const std::vector<std::int64_t> counts = counts_.read(stream_);
    expect(counts[last] == std::ssize(sorted) &&
               std::equal(sorted.begin(), sorted.end(), distinct_[last].read(stream_).begin()),
           "the distinct keys");
    expect(counts[batches] == std::ssize(sorted), "the misses of an empty cache");

    std::vector<std::int32_t> slots = slots_.read(stream_);
    slots.resize(sorted.size());
    const std::vector<std::int32_t> found = found_.read(stream_);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const auto place = std::ranges::lower_bound(sorted, keys[i]) - sorted.begin();
      const std::int32_t slot = slots.data()[place];
      expect(found[i] == (slot < directory_.slots() ? slot : cache::none),
             "a key is not found in the slot that it was given");
    }
    std::ranges::sort(slots);
    expect(slots[0] >= 0 && slots[0] < directory_.slots() &&
               std::ranges::adjacent_find(slots) == slots.end(),
           "the keys did not each get a slot");
  }

  cudart::stream stream_;
  cuda::executor exec_;
  std::int64_t size_;
  std::int64_t time_ = 0;
  cudart::array<std::byte> workspace_;
  cudart::array<std::byte> memory_;
  cache::directory directory_;
  std::vector<cudart::array<std::int64_t>> keys_;
  std::vector<cudart::array<std::int64_t>> distinct_;
  cudart::array<std::int64_t> counts_;  ///< Of each batch's distinct keys, and then of misses.
  cudart::array<std::int32_t> slots_;
  cudart::array<std::int32_t> found_;
  cudart::array<std::int64_t> missed_keys_;
  cudart::array<std::int32_t> missed_slots_;
  cudart::array<std::int64_t> victims_;
};

template <class Call>
void time_primitive(const rig& on, record& out, Call call) {
  cache_trial trial(on);
  for (std::size_t batch = 0; batch < cache_trial::batches; ++batch) {
    trial.populate(batch);
  }
  const auto numbered = [&](std::size_t batch) { (trial.*call)(batch); };
  out.number("keys", trial.size());
  out.measured("us", 1e6 * on.seconds(numbered, cache_trial::batches));
}

}  // namespace

void time_cache_unique(rig& on, record& out) { time_primitive(on, out, &cache_trial::unique); }
void time_cache_lookup(rig& on, record& out) { time_primitive(on, out, &cache_trial::lookup); }
void time_cache_populate(rig& on, record& out) { time_primitive(on, out, &cache_trial::populate); }

}  // namespace rowpool::gpu_cases
