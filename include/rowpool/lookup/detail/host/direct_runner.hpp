#pragma once

// The short way from a request to the kernels, for the whole features of a pooled, fixed batch. A
// feature of a small request has only a few rows, so every instruction here counts.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <rowpool/lookup/detail/host/feature_share.hpp>
#include <rowpool/lookup/detail/host/group_runner.hpp>

namespace rowpool::detail::host {

/// `Sources` gives a feature's `bag_source`. Calls return false if they leave a feature, or
/// the rest of it, to the general way.
template <class Sources>
class direct_runner {
 public:
  direct_runner(const task_context& context, group_runner& groups, const Sources& sources)
      : context_(context),
        groups_(groups),
        features_(context.plan.direct.data()),
        out_(context.job.out.data),
        style_(context.job.style),
        is_simple_(context.writes_floats() && context.patches == nullptr),
        sources_(sources) {
    bags_.out_stride = context.job.out.row_stride_bytes();
    bags_.bypass_cache = context.streams;
  }

  /// A remapped row's address is itself a cache miss away.
  ROWPOOL_NEVER_INLINE void prefetch_remap(int step) const {
    const bag_source source = sources_(features_[step]);
    const std::int64_t begin = source.start(0);
    const std::int64_t count = source.likely_end(0, source.bags, begin) - begin;
    host::prefetch_remap(
        all_of(features_[step]).table.remap,
        source.indices.subspan(begin, std::min<std::int64_t>(count, max_lookahead)));
  }

  [[nodiscard]] ROWPOOL_ALWAYS_INLINE bool prefetch_head(int step) const {
    const direct_feature& feature = features_[step];
    const bag_source source = sources_(feature);
    const std::int64_t begin = source.start(0);
    const std::int64_t all = source.likely_end(0, source.bags, begin) - begin;
    const row_fetching fetching = feature.fetching.of(style_, all);
    const std::int64_t rows = std::min<std::int64_t>(all, fetching.ahead);
    if (feature.is_nearly_direct) [[likely]] {
      with_values(source.indices, [&](const auto* indices) ROWPOOL_INLINE_LAMBDA {
        prefetch_rows(feature.addressing, indices + begin, rows, to_size(fetching.head_bytes));
      });
    } else {
      prefetch_rows(all_of(feature), index_span(source.indices), begin, begin + rows,
                    to_size(fetching.head_bytes));
    }
    return true;
  }

  [[nodiscard]] ROWPOOL_ALWAYS_INLINE bool run(int step, std::int64_t& done) {
    const direct_feature& feature = features_[step];
    const bag_source source = sources_(feature);
    const std::int64_t begin = source.start(0);
    const std::int64_t end = source.likely_end(0, source.bags, begin);
    if (!source.starts_at(0, begin)) [[unlikely]] {
      return false;
    }
    const row_fetching fetching = feature.fetching.of(style_, end - begin);
    take_bags(bags_, source, 0, source.bags, begin);
    prefetch_until(bags_, fetching, begin, end);
    bags_.out = out_ + feature.out_offset;
    bags_.rows = feature.addressing;
    bags_.is_mean = feature.is_mean;
    if (const bool in_bursts = bursts(fetching, end - begin);
        is_simple_ && feature.is_direct && !in_bursts) [[likely]] {
      done = feature.pooled.try_run(bags_);
    } else {
      done = run_indirect(feature, end, in_bursts);
    }
    return done == source.bags;
  }

 private:
  [[nodiscard]] const prepared_feature& all_of(const direct_feature& feature) const {
    return context_.plan.features.data()[feature.number];
  }

  ROWPOOL_NEVER_INLINE std::int64_t run_indirect(const direct_feature& own, std::int64_t end,
                                                 bool in_bursts) {
    const prepared_feature& feature = all_of(own);
    // A feature that may have padding often has none. A longer one is searched group by group.
    if (is_simple_ && own.is_nearly_direct && end - bags_.begin < group_rows &&
        !feature.pads(bags_.indices, bags_.begin, end)) {
      bags_.indices = bags_.indices.subspan(0, end);
      return own.pooled.try_run(bags_);
    }
    const bool in_place = context_.writes_floats();
    if (!in_place) {
      bags_.out = context_.job.block(own.number, 0).data;
    }
    return in_place || feature.table.width <= panel_columns
               ? groups_.run({feature, own.pooled, 0, whole_result, in_place}, bags_, in_bursts)
               : 0;
  }

  const task_context& context_;
  group_runner& groups_;
  const direct_feature* features_;
  std::byte* out_;
  prefetch_style style_;
  bool is_simple_;  ///< The output is floats, and no table is being updated.
  Sources sources_;
  bag_list bags_;
};

struct no_direct_runner {
  static void prefetch_remap(int /*step*/) {}
  static bool prefetch_head(int /*step*/) { return false; }
  static bool run(int /*step*/, std::int64_t& /*done*/) { return false; }
};

/// The sources of a concatenated request whose indices and offsets are all of the type `Index`,
/// unless that is `void`.
template <class Index>
class concatenated_sources {
 public:
  explicit concatenated_sources(const lookup_job& job)
      : all_(job.request->all()),
        weights_(all_.weights.empty() ? nullptr : all_.weights.data()),
        batch_(job.batch) {}

  ROWPOOL_ALWAYS_INLINE bag_source operator()(const direct_feature& feature) const {
    return {typed(all_.indices),
            feature.takes_weights ? weights_ : nullptr,
            bag_form::offsets,
            typed(all_.offsets).subspan(feature.number * batch_, batch_ + 1),
            0,
            batch_};
  }

 private:
  static ROWPOOL_ALWAYS_INLINE index_span typed(const index_span& values) {
    if constexpr (std::is_void_v<Index>) {
      return values;
    } else {
      return {static_cast<const Index*>(values.data()), values.size()};
    }
  }

  bags all_;
  const float* weights_;
  std::int64_t batch_;
};

/// Calls `use` with the runner that suits the call.
template <class Use>
void with_direct_runner(const task_context& context, group_runner& groups, const Use& use) {
  const lookup_job& job = context.job;
  const bags& all = job.request->all();
  if (context.sequence() || job.vbe != nullptr || job.batch == 0) {
    use(no_direct_runner{});
  } else if (job.request->per_feature()) {
    use(direct_runner(context, groups, [&job](const direct_feature& feature) ROWPOOL_INLINE_LAMBDA {
      return job.own_source(feature.number, feature.takes_weights);
    }));
  } else if (all.indices.element_bytes() != all.offsets.element_bytes() ||
             all.indices.is_uint32() || all.offsets.is_uint32()) {
    use(direct_runner(context, groups, concatenated_sources<void>(job)));
  } else if (all.indices.element_bytes() == 4) {
    use(direct_runner(context, groups, concatenated_sources<std::int32_t>(job)));
  } else {
    use(direct_runner(context, groups, concatenated_sources<std::int64_t>(job)));
  }
}

}  // namespace rowpool::detail::host
