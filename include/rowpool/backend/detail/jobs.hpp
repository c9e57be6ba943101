#pragma once

// All the work that a device can be given. A *job* is a whole call, for which each back end has its
// own tuned code. A *pass* is one loop, written once for all back ends: see pass_shapes.hpp.
//
// Back ends switch over these lists, so one that lacks an entry does not compile.

#include <type_traits>

#include <rowpool/core/detail/type_list.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool {

struct fault_record;

namespace cpu {
class executor;
}

// clang-format off
namespace detail::train {
using jobs = type_list<struct grouping_size_job, struct grouping_job, struct backward_job>;
using passes = type_list<struct mark_changes>;
}

namespace detail::live {
using passes = type_list<struct remap_ids, struct overwrite_rows>;
}

namespace ops::detail {
using jobs = rowpool::detail::type_list<struct score_job>;
using passes = rowpool::detail::type_list<
    struct running_sums, struct row_sums, struct number_segments, struct sum_segments,
    struct fill_entries, struct write_dense, struct write_jagged, struct total_lengths,
    struct sum_chosen, struct write_lengths, struct copy_chosen_rows, struct copy_chosen,
    struct sum_copies, struct scatter_positions, struct check_inverse, struct check_expansion,
    struct list_id_keys, struct write_distinct, struct deal_distinct, struct check_sharding,
    struct check_batch_total, struct count_buckets, struct fill_buckets, struct copy_runs,
    struct check_runs, struct sum_blocks, struct sum_widths, struct list_blocks, struct check_bags,
    struct expand_rows, struct sum_block_sizes, struct collapse_rows, struct check_range,
    struct check_rising, struct check_ends, struct check_room, struct sum_lengths, struct hash_each_string,
    struct sum_samples, struct check_joined, struct write_joined_offsets, struct move_joined,
    struct sort_excluded, struct merge_best>;
}

namespace cache::detail {
using passes = rowpool::detail::type_list<
    struct make_keys, struct list_runs, struct measure_runs, struct count_kept, struct move_kept,
    struct find_slots, struct take_hits, struct place_misses, struct count_misses,
    struct list_misses, struct tally_batch, struct mark_ways, struct count_dirty, struct list_dirty,
    struct check_slots, struct copy_slot_rows, struct locate_rows>;
}

namespace storage::detail {
using passes = rowpool::detail::type_list<
    struct measure_bags, struct route_indices, struct probe_keys, struct hide_absent_rows,
    struct note_update, struct find_cached, struct reset_ways, struct list_wanted, struct unmap_rows,
    struct write_back, struct fetch_rows>;
}

namespace dist::detail {
using passes = rowpool::detail::type_list<struct copy_output_blocks>;
}
// clang-format on

namespace detail {

using all_jobs =
    decltype(type_list<struct lookup_job, struct lookup_size_job, struct plan_job,
                       struct convert_job, struct scratch_size_job, struct pass_list>() +
             train::jobs() + ops::detail::jobs());

using all_passes =
    decltype(type_list<struct list_keys, struct sort_keys, struct count_runs, struct move_rows,
                       struct search_clipping>() +
             live::passes() + train::passes() + ops::detail::passes() + cache::detail::passes() +
             storage::detail::passes() + dist::detail::passes());

/// Refers to a job or a pass of `List`. It brings the host's code for that, so that a header-only
/// program compiles only the work that it does.
template <class List>
class work_ref {
 public:
  using host_function = status(const cpu::executor&, void* work, fault_record*);

  template <class Work>
  work_ref(Work& work, host_function* on_host)
      : number_(List::template number_of<Work>()), work_(&work), on_host_(on_host) {
    static_assert(List::template number_of<Work>() >= 0, "add it to its list in jobs.hpp");
  }

  /// Null if the work is of another type.
  template <class Work>
  [[nodiscard]] Work* as() const {
    return number_ == List::template number_of<Work>() ? static_cast<Work*>(work_) : nullptr;
  }

  /// Returns `body(work)`, with the work's own type.
  template <class Body>
  status visit(const Body& body) const {
    return List::with_type(number_, [&]<class Work>(std::type_identity<Work> /*type*/) -> status {
      return body(*static_cast<Work*>(work_));
    });
  }

  status run_on_host(const cpu::executor& exec, fault_record* record) const {
    return on_host_(exec, work_, record);
  }

 private:
  int number_;
  void* work_;
  host_function* on_host_;
};

using job_ref = work_ref<all_jobs>;
using pass_ref = work_ref<all_passes>;

/// Each job declares a `run_on_host(exec, job)` beside itself.
template <class Job>
job_ref refer_to(Job& job) {
  return {job, [](const cpu::executor& exec, void* erased, fault_record* /*record*/) {
            return run_on_host(exec, *static_cast<Job*>(erased));
          }};
}

}  // namespace detail
}  // namespace rowpool
