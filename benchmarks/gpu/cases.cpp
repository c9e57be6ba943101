#include "benchmarks/gpu/cases.hpp"

#include <set>

#include "benchmarks/common/presets.hpp"

namespace rowpool::gpu_cases {
namespace {

class case_list {
 public:
  explicit case_list(const settings& given) : batch_(given.batch) {}

  std::vector<gpu_case> all() && {
    cases_.push_back({"copy", [](rig& on, record& out) {
                        out.measured("gb_per_s", on.copy_rate() * sector_bytes / 1e9);
                      }});
    add_counted();
    for (const std::int64_t width : {128, 32, 16}) {
      step(detail::concat("update-", width), even(width, 20, 8), true);
    }
    add_uniform({128, 32});
    add_small();
    cases_.insert(cases_.end(), {{"cumsum", time_cumsum},
                                 {"jagged-2d-to-dense", time_jagged_to_dense},
                                 {"permute-2d", time_permute},
                                 {"bucketize", time_bucketize},
                                 {"cache-unique", time_cache_unique},
                                 {"cache-lookup", time_cache_lookup},
                                 {"cache-populate", time_cache_populate}});
    step("step-fp16-128", in_format(row_format::fp16, even(128, 20, 8)));
    step("step-zipf-16", skewed(even(16, 20, 8)));
    step("step-dlrm-v2", dlrm(detail::ceil_div(batch_, 32)));
    shape few_rows = even(16, 1, 8);
    few_rows.most_rows = {3, 10, 24, 100, 300, 1000, 3000, 10'000};
    step("step-few-rows", few_rows);
    lookup("zipf-128", skewed(even(128, 20)));
    lookup("zipf-int8-128", in_format(row_format::int8, skewed(even(128, 20))));
    for (const std::int64_t length : {512, 4096}) {
      lookup(detail::concat("long-bags-", length), even(128, length, 1024));
    }
    add_uniform({64, 256});
    for (const row_format format : {row_format::fp16, row_format::int8, row_format::q4_0}) {
      lookup(detail::concat("uniform-", to_string(format), "-1024"),
             in_format(format, even(1024, 20, 4)), true);
    }
    cases_.insert(cases_.end(), gathers_.begin(), gathers_.end());
    return std::move(cases_);
  }

 private:
  /// Eight equal features, on a fraction of `--batch`.
  [[nodiscard]] shape even(std::int64_t width, std::int64_t bag_size,
                           std::int64_t fraction = 1) const {
    return {.width = width,
            .batch = detail::ceil_div(batch_, fraction),
            .bag_sizes = std::vector(8, bag_size)};
  }

  static shape in_format(row_format format, shape of) {
    of.format = format;
    return of;
  }

  static shape skewed(shape of) {
    of.zipf = 1.05;
    return of;
  }

  static shape dlrm(std::int64_t batch) {
    const workload::data_config preset = bench::dlrm_v2();
    shape made{.batch = batch, .most_rows = preset.feature_rows};
    for (const auto length : preset.bags.feature_lengths) {
      made.bag_sizes.push_back(static_cast<std::int64_t>(length));
    }
    return skewed(made);
  }

  void lookup(const std::string& name, const shape& of, bool has_target = false) {
    cases_.push_back({name, [=](rig& on, record& out) { time_lookup(on, of, has_target, out); }});
    const std::int64_t size = row_bytes({of.format}, of.width);
    if (row_sizes_.insert(size).second) {
      gathers_.push_back({detail::concat("gather-", size), [=](rig& on, record& out) {
                            const double rate = on.gather_rate(of.format, of.width);
                            out.measured("gb_per_s", rate * sector_bytes / 1e9);
                            out.measured("share_of_copy", rate / on.copy_rate());
                          }});
    }
  }

  void step(const std::string& name, const shape& of, bool update_alone = false) {
    cases_.push_back({name, [=](rig& on, record& out) { time_step(on, of, update_alone, out); }});
  }

  /// The calls whose instructions CI counts, at full size.
  void add_counted() {
    for (const std::int64_t width : {16, 32, 128}) {
      lookup(detail::concat("one-hot-", width), even(width, 1));
      lookup(detail::concat("bags-", width), even(width, 20));
      step(detail::concat("step-", width), even(width, 20, 8));
    }
    shape uneven = even(32, 20);
    uneven.bag_sigma = 10;
    lookup("uneven-32", uneven);
    lookup("fp8-128", in_format(row_format::fp8_e4m3, even(128, 20)));
    lookup("int8-128", in_format(row_format::int8, even(128, 20)));
    lookup("int4-128", in_format(row_format::int4, even(128, 20)));
    for (const std::int64_t width : {16, 128}) {
      shape sequence = even(width, 20, 4);
      sequence.pools = false;
      lookup(detail::concat("sequence-", width), sequence);
    }
    lookup("dlrm-v2", dlrm(detail::ceil_div(batch_, 4)));
    shape one_hot = even(16, 1);
    one_hot.bag_sizes.resize(26, 1);
    step("step-one-hot", one_hot);
    step("step-zipf", skewed(even(128, 20, 8)));
  }

  void add_uniform(std::initializer_list<std::int64_t> widths) {
    for (const std::int64_t width : widths) {
      for (const std::string_view name : detail::format_names) {
        if (const row_format format = parse_row_format(name).value();
            is_writable(format) && width % block_width(format) == 0) {
          lookup(detail::concat("uniform-", name, "-", width), in_format(format, even(width, 20)),
                 true);
        }
      }
    }
  }

  void add_small() {
    for (const pace how : {pace::eager, pace::graph}) {
      const std::string_view suffix = how == pace::eager ? "-eager" : "-graph";
      for (const std::int64_t batch : {1, 64, 512}) {
        shape serving = dlrm(std::min(batch, batch_));
        serving.how = how;
        lookup(detail::concat("small-", batch, suffix), serving);
      }
      shape training = even(128, 20);
      training.batch = std::min<std::int64_t>(256, batch_);
      training.how = how;
      step(detail::concat("small-step", suffix), training);
      step(detail::concat("small-zipf-step", suffix), skewed(training));
    }
  }

  std::int64_t batch_;
  std::vector<gpu_case> cases_;
  std::vector<gpu_case> gathers_;  ///< They come last, since the lookups have measured them.
  std::set<std::int64_t> row_sizes_;
};

}  // namespace

std::vector<gpu_case> timed_cases(const settings& given) { return case_list(given).all(); }

}  // namespace rowpool::gpu_cases
