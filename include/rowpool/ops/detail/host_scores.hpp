#pragma once

// Scoring on the host. Candidates go to the format's `dot` kernel some hundreds at a time: as they
// are if the table is plain, and otherwise through the lookup's resolver.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include <rowpool/backend/detail/one_thread.hpp>
#include <rowpool/core/detail/tasks.hpp>
#include <rowpool/lookup/detail/host/plan_versions.hpp>
#include <rowpool/lookup/detail/host/resolve.hpp>
#include <rowpool/ops/detail/score_job.hpp>

namespace rowpool::ops::detail {

/// One task's work. Its calls return false at an id that is a fault.
class host_scorer {
 public:
  host_scorer(const scoring& work, const host::prepared_plan& plan, const row_patch* patch)
      : work_(work),
        feature_(plan.features[to_size(work.feature)]),
        patch_(patch),
        dot_(plan.kernels->of(feature_.table.layout.format).dot),
        columns_(host::panel::range_of(feature_.table, 0, feature_.table.width)),
        is_plain_(feature_.is_plain && !feature_.rules.has_padding && patch == nullptr) {}

  /// Items are the slices of query 0, then those of query 1, and so on.
  bool run_candidates(std::int64_t first_item, std::int64_t end_item) {
    const std::int32_t ahead =
        feature_.fetching.of(prefetch_style::standard, work_.ids.size()).ahead;
    for (std::int64_t item = first_item; item < end_item; ++item) {
      const std::int64_t query = item / work_.slices;
      const place_range own = work_.slice_of(feature_.table, query, item % work_.slices);
      if (item == first_item) {
        host::prefetch_rows(feature_, work_.ids, own.first,
                            std::min(own.first + ahead, work_.ids.size()),
                            std::min(to_size(feature_.row_bytes), host::max_head_bytes));
      }
      begin_list(item);
      const host::dot_query asked = query_at(query);
      for (std::int64_t first = own.first; first < own.end; first += host::group_rows) {
        const std::int64_t count = std::min<std::int64_t>(own.end - first, host::group_rows);
        const index_span ids = work_.ids.subspan(first, work_.ids.size() - first);
        if (!find_rows(ids, count, ahead) || !take(asked, query, item, ids, first, count)) {
          return false;
        }
      }
    }
    return true;
  }

  /// All queries meet a few rows while those are in the cache.
  bool run_table(std::int64_t slice, std::int64_t first_query, std::int64_t end_query) {
    const table_view& table = feature_.table;
    for (std::int64_t query = first_query; query < end_query; ++query) {
      begin_list(query * work_.slices + slice);
    }
    const std::int64_t at_once =
        end_query - first_query == 1
            ? host::group_rows
            : round_up(std::clamp<std::int64_t>(host::scanned_bytes / feature_.row_bytes, 16,
                                                host::group_rows),
                       4);
    const place_range own = work_.slice_of(table, 0, slice);
    for (std::int64_t first = own.first; first < own.end; first += at_once) {
      std::int64_t count = 0;
      for (std::int64_t place = first; place < std::min(first + at_once, own.end); ++place) {
        count += id_at(table, place, ids_.data()[count]) ? 1 : 0;
      }
      const index_span ids(ids_.data(), count);
      if (count == 0) {
        continue;
      }
      if (!find_rows(ids, count, feature_.is_mapped ? host::scanned_lead : 0)) {
        return false;
      }
      for (std::int64_t query = first_query; query < end_query; ++query) {
        static_cast<void>(
            take(query_at(query), query, query * work_.slices + slice, ids, first, count));
      }
    }
    return true;
  }

 private:
  [[nodiscard]] host::dot_query query_at(std::int64_t query) const {
    const float* values = &work_.queries(query, 0);
    const std::int64_t terms = has_biases(feature_.table.layout.format) ? feature_.table.width : 0;
    return {values,
            host::one_thread::sum_over(terms, [values](std::int64_t i) { return values[i]; })};
  }

  void begin_list(std::int64_t list) const {
    if (work_.scores == nullptr) {
      work_.best.states[list] = list_state::empty();
    }
  }

  /// Lists the rows of the first `count` of `ids`. The others are there to be prefetched.
  bool find_rows(const index_span& ids, std::int64_t count, std::int32_t ahead) {
    rows_ = {.indices = ids,
             .ends = host::one_row_each(count),
             .rows = feature_.addressing,
             .prefetch_end = ahead > 0 ? ids.size() - ahead : 0,
             .ahead = ahead};
    if (is_plain_) {
      rows_.indices = ids.subspan(0, count);
      return true;
    }
    return resolve();
  }

  bool resolve() { return resolver_.rewrite(feature_, patch_, bounds_policy::fatal, rows_) == 0; }

  bool take(const host::dot_query& asked, std::int64_t query, std::int64_t list,
            const index_span& ids, std::int64_t first, std::int64_t count) {
    float* found = work_.scores != nullptr ? work_.scores + first : scores_.data();
    while (!dot_(rows_, columns_, asked, found)) {
      // The kernel has met an id that is pruned or bad.
      rows_.indices = ids;
      if (!resolve()) {
        return false;
      }
    }
    const auto has_row = [&](std::int64_t i) {
      return rows_.ends[i] != (i == 0 ? 0 : rows_.ends[i - 1]);
    };
    const bool has_gaps = rows_.indices.size() < count;
    for (std::int64_t i = has_gaps ? count : 0; i-- > 0;) {
      found[i] = has_row(i) ? found[rows_.ends[i] - 1] : 0;
    }
    if (work_.scores != nullptr) {
      return true;
    }
    list_state& state = work_.best.states[list];
    // Without an early exit, so that it vectorizes. Once a list has warmed up, few pass.
    int passing = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      passing |= ranked::order_of(found[i]) >= state.bar.order ? 1 : 0;
    }
    for (std::int64_t i = 0; passing != 0 && i < count; ++i) {
      if (const std::int32_t order = ranked::order_of(found[i]); order >= state.bar.order) {
        const ranked entry{ids[i], found[i], order};
        work_.best.add<host::one_thread>(
            list, state,
            entry < state.bar && (!has_gaps || has_row(i)) && !work_.excluded.has(query, entry.id),
            entry);
      }
    }
    return true;
  }

  const scoring& work_;
  const host::prepared_feature& feature_;
  const row_patch* patch_;
  host::dot_kernel* dot_;
  host::column_range columns_;
  bool is_plain_;
  host::bag_list rows_;
  host::resolver resolver_;
  std::array<std::int64_t, host::group_rows> ids_;
  std::array<float, host::group_rows> scores_;
};

ROWPOOL_COLD inline fault_record first_scoring_fault(scoring work,
                                                     const host::prepared_feature& feature) {
  work.slices = 1;
  for (std::int64_t query = 0; query < work.queries.shape[0]; ++query) {
    const place_range all = work.slice_of(feature.table, query, 0);
    for (std::int64_t place = all.first; place < all.end; ++place) {
      std::int64_t id = work.is_whole_table() ? 0 : work.ids[place];
      if (work.is_whole_table() && !id_at(feature.table, place, id)) {
        continue;
      }
      if (const fault_record found =
              index_fault(feature.table, feature.rules, id, work.feature, query, place);
          found.kind != fault_kind::none) {
        return found;
      }
    }
  }
  return {};
}

inline status score_version(score_job& job, const host::prepared_plan& plan,
                            const row_patch* patches, cpu::scheduler* threads) {
  scoring& work = job.work;
  const host::prepared_feature& feature = plan.features[to_size(work.feature)];
  const std::int64_t queries = work.queries.shape[0];
  const double rows = work.is_whole_table() ? static_cast<double>(places_of(feature.table)) *
                                                  static_cast<double>(queries)
                                            : static_cast<double>(work.ids.size());
  const int wanted =
      host::task_count(rows * static_cast<double>(feature.row_bytes + host::item_overhead),
                       host::concurrency_of(threads));
  const std::int64_t most_slices = 1 + job.spare_lists / queries;
  work.slices = std::min(work.is_whole_table() ? wanted : ceil_div(wanted, queries), most_slices);
  // With many queries, the tasks of a whole table divide those too.
  const std::int64_t bands = work.is_whole_table() ? std::min(wanted / work.slices, queries) : 1;
  const std::int64_t items = work.is_whole_table() ? bands * work.slices : queries * work.slices;
  const std::int64_t tasks = std::min<std::int64_t>(wanted, items);
  const row_patch* patch = host::patch_among(patches, feature);
  std::atomic<bool> failed = false;
  host::run_tasks(threads, static_cast<int>(tasks), [&](int task) {
    host_scorer scorer(work, plan, patch);
    const std::int64_t band = task / work.slices;
    if (!(work.is_whole_table()
              ? scorer.run_table(task % work.slices, queries * band / bands,
                                 queries * (band + 1) / bands)
              : scorer.run_candidates(items * task / tasks, items * (task + 1) / tasks))) {
      failed.store(true, std::memory_order_relaxed);
    }
  });
  const fault_record found = failed ? first_scoring_fault(work, feature) : fault_record{};
  return job.plan.shape.explain(work.first_fault != nullptr ? *work.first_fault = found : found);
}

}  // namespace rowpool::ops::detail
