#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <rowpool/lookup/detail/lookup_checks.hpp>
#include <rowpool/ops/detail/call.hpp>
#include <rowpool/ops/detail/host_scores.hpp>
#include <rowpool/ops/score.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool::ops {

namespace detail {

ROWPOOL_COMPILED status run_on_host(const cpu::executor& exec, score_job& job) {
  ROWPOOL_TRY(job.plan.check_device(host_device));
  return host::with_current_version(job.plan,
                                    [&](const host::prepared_plan& plan, const row_patch* patches) {
                                      return score_version(job, plan, patches, exec.tasks());
                                    });
}

/// The parts of a workspace.
struct scoring_room {
  static constexpr std::int64_t most_k = 1 << 20;

  scoring_room(pass_call& op, const plan_state* plan, const score_limits& limits) {
    op.note(check_plan(plan));
    op.require(limits.k >= 0 && limits.k <= most_k, "k is ", limits.k, "; expected up to ", most_k);
    op.require(is_below(limits.queries, std::int64_t{1} << 31) &&
                   is_below(limits.excluded, std::int64_t{1} << 48),
               "there are ", limits.queries, " queries and ", limits.excluded,
               " excluded ids; expected fewer than 2^31 and 2^48");
    if (!op.ok()) {
      return;
    }
    best.k = limits.k;
    // Enough to keep the processor busy. Their entries are bounded whatever k is, so that a
    // workspace also serves any smaller k.
    const std::int64_t most = op.device().is_host() ? 64 : 4096;
    const std::int64_t spare_entries = std::min<std::int64_t>(most * best.capacity(), 1 << 20);
    spare_lists = spare_entries / best.capacity();
    version = op.allocate<std::byte>(plan->version_bytes());
    if (limits.k > 0) {
      best.states = op.allocate<list_state>(limits.queries + most);
      best.entries = op.allocate<ranked>(limits.queries * best.capacity() + spare_entries);
      sorted = op.allocate<std::int64_t>(limits.excluded);
    }
  }

  best_lists best;
  std::int64_t spare_lists = 0;
  std::byte* version = nullptr;
  std::int64_t* sorted = nullptr;
};

class score_call : public call {
 public:
  score_call(const any_executor& exec, const ops::options& room, const plan& given, int feature,
             const tensor_view<const float, 2>& queries)
      : call(exec, room), plan_(internals::state_of(given).get()) {
    work_.queries = queries;
    work_.feature = feature;
    work_.first_fault = room.first_fault;
    note(check_plan(plan_));
    require(room.first_fault != nullptr || device().is_host(), "scoring on CUDA needs first_fault");
    if (ok()) {
      require(is_below(feature, plan_->shape.feature_count()), "there is no feature ", feature,
              "; the plan has ", plan_->shape.feature_count());
    }
    if (ok()) {
      const std::int64_t width = plan_->shape.widths[to_size(feature)];
      require(queries.shape[1] == width, "queries has ", queries.shape[1], " columns; expected ",
              width, ", as the table has");
    }
    admit_matrix("queries", queries, access::read);
  }

  void take_candidates(const id_lists& candidates) {
    admit_lists("candidates", candidates);
    work_.ids = candidates.ids;
    work_.offsets = candidates.offsets;
  }

  void take_whole_table() {
    require(!ok() || plan_->shape.features[to_size(work_.feature)].transform == id_transform::none,
            "feature ", work_.feature,
            " transforms its ids, so the table's rows have none; expected a feature without a "
            "transform");
  }

  status write_scores(std::span<float> scores) {
    require(std::ssize(scores) == work_.ids.size(), "scores has ", scores.size(),
            " entries; expected ", work_.ids.size(), ", one for each candidate");
    admit_array("scores", scores.data(), std::ssize(scores), sizeof(float), access::write);
    work_.scores = scores.data();
    const scoring_room room(*this, plan_, {queries()});
    check_offsets(operand::offsets, work_.offsets, work_.ids.size());
    if (!scores.empty()) {
      run_scoring(room);
    }
    return finish();
  }

  status rank(const ranking& out, const id_lists& excluded) {
    require(!ok() || plan_->slots == nullptr,
            "the plan reads the slots of tiered tables, which are no ids to rank; use score()");
    admit_ranking(out);
    const bool excludes = !excluded.ids.empty() || !excluded.offsets.empty();
    if (excludes) {
      admit_lists("excluded", excluded);
    }
    const scoring_room room(*this, plan_, {queries(), out.ids.shape[1], excluded.ids.size()});
    work_.best = room.best;
    work_.excluded = {excluded.offsets, room.sorted};
    if (!work_.is_whole_table()) {
      check_offsets(operand::offsets, work_.offsets, work_.ids.size());
    }
    if (excludes) {
      check_offsets(operand::excluded_offsets, excluded.offsets, excluded.ids.size());
      run(sort_excluded{
          {queries(), 64 * ceil_div(excluded.ids.size(), std::max<std::int64_t>(queries(), 1))},
          excluded.ids,
          work_.excluded});
    }
    const std::int64_t slices = run_scoring(room);
    for (std::int64_t step = 1; ok(); step *= merge_best::fan_in) {
      merge_best merge{{0, 256 * room.best.k},
                       room.best,
                       slices,
                       step,
                       out.ids,
                       out.scores,
                       out.counts.empty() ? nullptr : out.counts.data()};
      merge.items = queries() * merge.groups();
      run(merge);
      if (merge.groups() == 1) {
        break;
      }
    }
    return finish();
  }

 private:
  [[nodiscard]] std::int64_t queries() const { return work_.queries.shape[0]; }

  /// Returns the slices of a query.
  std::int64_t run_scoring(const scoring_room& room) {
    if (!ok() || queries() == 0) {
      return 1;
    }
    score_job job{*plan_, work_, room.spare_lists, room.version};
    run_job(job);
    return job.work.slices;
  }

  /// Its rows may be apart.
  template <class T>
  void admit_matrix(std::string_view name, const tensor_view<T, 2>& matrix, access use) {
    const byte_rows rows = measure(name, matrix, use, true);
    if (rows.total() > 0) {
      admit_array(name, rows.data, (rows.rows - 1) * rows.stride + rows.bytes, 1, use);
    }
  }

  void admit_lists(std::string_view name, const id_lists& lists) {
    read(name, lists.ids);
    read(name, lists.offsets);
    require(lists.offsets.size() - 1 == queries(), name, " has ", lists.offsets.size(),
            " offsets; expected one more than the ", queries(), " queries");
  }

  void admit_ranking(const ranking& out) {
    const std::int64_t k = out.ids.shape[1];
    require(out.ids.shape[0] == queries() && k > 0, "out.ids is ", out.ids.shape[0], " x ", k,
            "; expected a row for each of ", queries(), " queries, and k of 1 or more");
    admit_matrix("out.ids", out.ids, access::write);
    if (out.scores.data != nullptr || out.scores.shape[0] != 0) {
      require(out.scores.shape[0] == queries() && out.scores.shape[1] == k, "out.scores is ",
              out.scores.shape[0], " x ", out.scores.shape[1], "; expected the shape of out.ids");
      admit_matrix("out.scores", out.scores, access::write);
    }
    require(out.counts.empty() || std::ssize(out.counts) == queries(), "out.counts has ",
            out.counts.size(), " entries; expected one for each of ", queries(), " queries");
    admit_array("out.counts", out.counts.data(), std::ssize(out.counts), sizeof(std::int64_t),
                access::write);
  }

  const plan_state* plan_;
  scoring work_{};
};

}  // namespace detail

ROWPOOL_COMPILED result<std::int64_t> score_workspace_bytes(const any_executor& exec,
                                                            const plan& plan,
                                                            const score_limits& limits) {
  detail::pass_call largest(detail::device_of(exec));
  const detail::scoring_room room(largest, detail::internals::state_of(plan).get(), limits);
  return largest.bytes_allocated();
}

ROWPOOL_COMPILED status score(const any_executor& exec, const plan& plan,
                              tensor_view<const float, 2> queries, const id_lists& candidates,
                              std::span<float> scores, const score_options& options) {
  const ops::options room{options.workspace, options.first_fault};
  detail::score_call op(exec, room, plan, options.feature, queries);
  op.take_candidates(candidates);
  return op.write_scores(scores);
}

ROWPOOL_COMPILED status top_k(const any_executor& exec, const plan& plan,
                              tensor_view<const float, 2> queries, const id_lists& candidates,
                              const ranking& out, const score_options& options,
                              const id_lists& excluded) {
  const ops::options room{options.workspace, options.first_fault};
  detail::score_call op(exec, room, plan, options.feature, queries);
  op.take_candidates(candidates);
  return op.rank(out, excluded);
}

ROWPOOL_COMPILED status top_k_of_table(const any_executor& exec, const plan& plan,
                                       tensor_view<const float, 2> queries, const ranking& out,
                                       const score_options& options, const id_lists& excluded) {
  const ops::options room{options.workspace, options.first_fault};
  detail::score_call op(exec, room, plan, options.feature, queries);
  op.take_whole_table();
  return op.rank(out, excluded);
}

}  // namespace rowpool::ops
