#pragma once

// The ways to pool a variable batch that `vbe` compares, on some device.

#include <cstdint>
#include <map>
#include <vector>

#include <rowpool/ops/expand.hpp>
#include <rowpool/ops/workspace.hpp>

#include "benchmarks/bench/inputs/full_batch.hpp"
#include "benchmarks/bench/runners/runner.hpp"
#include "src/harness/device_memory.hpp"

namespace rowpool::bench {

enum class vbe_way : std::uint8_t {
  plain,     ///< Several lookups, each into a buffer of its own, and then copies into one.
  merged,    ///< The same lookups, straight into that buffer.
  full,      ///< One lookup of the full batch.
  expanded,  ///< One of the variable batch, whose results are then copied to each sample.
};

struct vbe_setup {
  const lookup_setup& lookup;
  const full_batch* full;  ///< Null if there is none.
  std::span<const io::stored_request> full_requests;
};

class vbe_runner {
 public:
  vbe_runner() = default;
  vbe_runner(const vbe_runner&) = delete;
  vbe_runner& operator=(const vbe_runner&) = delete;
  virtual ~vbe_runner() = default;

  /// Returns the seconds that it took. The request must have passed a lookup.
  virtual result<double> run(vbe_way way, std::size_t number) = 0;

  /// The output of the last run of `way`, in host memory.
  [[nodiscard]] virtual std::vector<float> output(vbe_way way) const = 0;
};

template <class Device>
class device_vbe final : public vbe_runner {
 public:
  device_vbe(Device device, const vbe_setup& setup)
      : setup_(setup.lookup),
        memory_(std::move(device)),
        tables_(memory_.place(setup_.load.views())),
        requests_(memory_.place(setup_.load.requests)),
        full_requests_(memory_.place(setup.full_requests)),
        whole_(lookup_of(0, std::ssize(setup_.load.features))) {
    outputs_[0] = memory_.template allocate<float>(setup_.elements());
    outputs_[1] = memory_.template allocate<float>(setup_.elements());
    split_features();
    if (setup.full != nullptr) {
      prepare_full(*setup.full, setup.full_requests[0]);
    }
  }

  result<double> run(vbe_way way, std::size_t number) override {
    status queued;
    const double seconds = memory_.device.seconds([&] { queued = queue(way, number); });
    ROWPOOL_TRY(queued);
    return seconds;
  }

  [[nodiscard]] std::vector<float> output(vbe_way way) const override {
    const std::span<float> from = out(way);
    std::vector<float> values(from.size());
    memory_.device.copy(values.data(), from.data(), from.size_bytes());
    return values;
  }

 private:
  /// A lookup of some of the features.
  struct partial_lookup {
    rowpool::plan plan;
    vbe_lookup shape;
    vbe_layout alone;
    std::int64_t first_bag = 0;
    std::span<float> own_output;
    lookup_options options;
  };

  [[nodiscard]] const auto& exec() const { return memory_.device.exec; }
  [[nodiscard]] std::int64_t ranks() const { return setup_.first.ranks; }
  [[nodiscard]] std::span<float> out(vbe_way way) const {
    return outputs_.at(static_cast<std::size_t>(way));
  }

  vbe_layout layout_of(const std::vector<vbe_lookup>& lookups) {
    const std::int64_t words =
        vbe_storage_size(std::ssize(setup_.load.features), ranks(), std::ssize(lookups));
    return make_vbe_layout(lookups, memory_.host_words(words)).value();
  }

  lookup_options options_for(const plan& plan, const io::stored_request& largest) {
    return memory_.options_for(setup_.options.bounds, std::ssize(plan.features()),
                               workspace_bytes(exec(), plan, limits_of(largest)).value());
  }

  /// A plan of only the tables that those features read, since there may be a plan for each
  /// feature.
  [[nodiscard]] plan plan_of(std::int64_t first, std::int64_t end) const {
    const auto all = setup_.load.features.begin();
    std::vector<feature> features(all + first, all + end);
    std::map<int, int> places;
    std::vector<table_view> tables;
    for (feature& each : features) {
      const auto [place, is_new] = places.try_emplace(each.table, static_cast<int>(tables.size()));
      if (is_new) {
        tables.push_back(tables_.data()[each.table]);
      }
      each.table = place->second;
    }
    return make_plan(exec(), std::move(tables), std::move(features)).value();
  }

  partial_lookup lookup_of(std::int64_t first, std::int64_t end, std::int64_t first_bag = 0) {
    const std::int64_t* sizes = setup_.first.batch_sizes.data();
    const plan plan = plan_of(first, end);
    const vbe_lookup shape{plan.feature_widths(),
                           view(sizes + first * ranks(), end - first, ranks())};
    const vbe_layout alone = layout_of({shape});
    return {plan,
            shape,
            alone,
            first_bag,
            memory_.template allocate<float>(alone.output_size()),
            options_for(plan, setup_.first)};
  }

  void split_features() {
    const std::int64_t features = std::ssize(setup_.load.features);
    const std::int64_t count = std::min<std::int64_t>(setup_.options.vbe_lookups, features);
    std::vector<vbe_lookup> shapes;
    shapes.reserve(static_cast<std::size_t>(count));
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t first = features * i / count;
      const std::int64_t first_bag = whole_.alone.part().first_bag(first);
      shapes.push_back(
          lookups_.emplace_back(lookup_of(first, features * (i + 1) / count, first_bag)).shape);
    }
    const vbe_layout all = layout_of(shapes);
    for (std::int64_t i = 0; i < count; ++i) {
      merged_.push_back(all.part(i));
    }
  }

  void prepare_full(const full_batch& full, const io::stored_request& request) {
    outputs_[2] = memory_.template allocate<float>(full.samples() * whole_.plan.width());
    outputs_[3] = memory_.template allocate<float>(full.samples() * whole_.plan.width());
    full_options_ = options_for(whole_.plan, request);
    for (const std::vector<std::int64_t>& each : full.bags_by_rank()) {
      expansions_.push_back({whole_.alone.part(), std::ssize(expansions_), memory_.copy_of(each)});
    }
    const std::int64_t entries =
        std::max<std::int64_t>(full.samples(), 1) * std::ssize(setup_.load.features);
    expansion_options_ = {
        memory_.template allocate<std::byte>(ops::workspace_bytes(exec(), entries).value()),
        memory_.template allocate<fault_record>(1).data()};
  }

  status pool(const partial_lookup& lookup, std::size_t number, const vbe_part& part,
              std::span<float> to) {
    bags input = requests_[number % requests_.size()];
    input.offsets = input.offsets.subspan(lookup.first_bag, part.bags() + 1);
    return pooled_lookup(exec(), lookup.plan, input, part, view(to.data(), std::ssize(to)),
                         lookup.options);
  }

  void concatenate() {
    float* to = out(vbe_way::plain).data();
    for (std::int64_t rank = 0; rank < ranks(); ++rank) {
      for (const partial_lookup& each : lookups_) {
        const float* from = each.own_output.data() + each.alone.part().output_offset(rank, 0);
        const std::int64_t count = each.alone.rank_size(rank);
        memory_.device.queue_copy(reinterpret_cast<std::byte*>(to),
                                  reinterpret_cast<const std::byte*>(from),
                                  static_cast<std::size_t>(count) * sizeof(float));
        to += count;
      }
    }
  }

  status expand() {
    float* to = out(vbe_way::expanded).data();
    const auto pooled = view(whole_.own_output.data(), std::ssize(whole_.own_output));
    for (const ops::vbe_expansion& rank : expansions_) {
      const auto rows = view(to, rank.indices.size() / rank.part.features(), whole_.plan.width());
      ROWPOOL_TRY(ops::expand_vbe_output(exec(), rank, pooled, rows, expansion_options_));
      to += rows.size();
    }
    return {};
  }

  status queue(vbe_way way, std::size_t number) {
    if (way == vbe_way::full) {
      const std::int64_t width = whole_.plan.width();
      return pooled_lookup(exec(), whole_.plan, full_requests_[number % full_requests_.size()],
                           view(out(way).data(), std::ssize(out(way)) / width, width),
                           full_options_);
    }
    if (way == vbe_way::expanded) {
      ROWPOOL_TRY(pool(whole_, number, whole_.alone.part(), whole_.own_output));
      return expand();
    }
    for (const partial_lookup& each : lookups_) {
      ROWPOOL_TRY(way == vbe_way::plain
                      ? pool(each, number, each.alone.part(), each.own_output)
                      : pool(each, number, merged_.data()[&each - lookups_.data()], out(way)));
    }
    if (way == vbe_way::plain) {
      concatenate();
    }
    return {};
  }

  const lookup_setup& setup_;
  device_memory<Device> memory_;
  std::vector<table_view> tables_;
  std::vector<bags> requests_;
  std::vector<bags> full_requests_;
  partial_lookup whole_;
  std::vector<partial_lookup> lookups_;
  std::vector<vbe_part> merged_;             ///< The part of each of `lookups_`.
  std::array<std::span<float>, 4> outputs_;  ///< One for each `vbe_way`.
  lookup_options full_options_;
  std::vector<ops::vbe_expansion> expansions_;
  ops::options expansion_options_;
};

}  // namespace rowpool::bench
