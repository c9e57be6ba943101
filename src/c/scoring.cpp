#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <rowpool/serve.h>

#include <rowpool/ops/score.hpp>

#include "src/c/boundary.hpp"

namespace rp = rowpool;
using namespace rp::c;

namespace {

struct scoring_arguments {
  explicit scoring_arguments(const rowpool_score_args* args)
      : given(checked(args, "args")),
        queries(rp::view(given.queries, given.query_count, given.query_columns,
                         given_or(given.query_stride, given.query_columns))),
        options{given.feature, bytes_of(given.workspace, given.workspace_bytes),
                record_of(given.first_fault)} {}

  static rp::ops::id_lists lists(const rowpool_id_lists& each, std::string_view name) {
    return {span_of(each.ids, name), span_of(each.offsets, name)};
  }
  [[nodiscard]] rp::ops::id_lists candidates() const {
    return lists(given.candidates, "candidates");
  }
  [[nodiscard]] rp::ops::id_lists excluded() const { return lists(given.excluded, "excluded"); }

  [[nodiscard]] rp::ops::ranking ranking() const {
    return {rp::view(given.ids, given.query_count, given.k),
            given.scores != nullptr ? rp::view(given.scores, given.query_count, given.k)
                                    : rp::tensor_view<float, 2>{},
            span_or_none(given.counts, entries_of(given.query_count))};
  }

  rowpool_score_args given;
  rp::tensor_view<const float, 2> queries;
  rp::ops::score_options options;
};

}  // namespace

rowpool_status rowpool_score_workspace_bytes(const rowpool_executor* executor,
                                             const rowpool_plan* plan, int64_t queries, int64_t k,
                                             int64_t excluded, size_t* bytes) {
  return guarded([&] {
    give(require(bytes, "bytes"),
         rp::ops::score_workspace_bytes(executor_of(executor), require(plan, "plan")->plan,
                                        {queries, k, excluded})
             .value());
  });
}

rowpool_status rowpool_score(const rowpool_executor* executor, const rowpool_plan* plan,
                             const rowpool_score_args* args) {
  return guarded([&] {
    const scoring_arguments call(args);
    const rp::ops::id_lists candidates = call.candidates();
    return rp::ops::score(executor_of(executor), require(plan, "plan")->plan, call.queries,
                          candidates, {call.given.scores, entries_of(candidates.ids.size())},
                          call.options);
  });
}

rowpool_status rowpool_top_k(const rowpool_executor* executor, const rowpool_plan* plan,
                             const rowpool_score_args* args) {
  return guarded([&] {
    const scoring_arguments call(args);
    return rp::ops::top_k(executor_of(executor), require(plan, "plan")->plan, call.queries,
                          call.candidates(), call.ranking(), call.options, call.excluded());
  });
}

rowpool_status rowpool_top_k_of_table(const rowpool_executor* executor, const rowpool_plan* plan,
                                      const rowpool_score_args* args) {
  return guarded([&] {
    const scoring_arguments call(args);
    return rp::ops::top_k_of_table(executor_of(executor), require(plan, "plan")->plan, call.queries,
                                   call.ranking(), call.options, call.excluded());
  });
}
