#pragma once

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/lookup/request.hpp>

namespace rowpool {

/// What `tune` times.
struct tune_options {
  bool sequence = false;  ///< Times `sequence_lookup` instead of `pooled_lookup`.
};

/// Times the few ways to prefetch rows on this machine, for half a second at most, and returns a
/// plan that uses the fastest. It gives the same bits as `plan`, and shares its tables, also while
/// a live plan changes them. `describe()` names the choice.
///
/// `sample` is a typical request. If it gives each feature its own bags, they need not be as many.
/// The plan of tiered tables is refused. On CUDA there is nothing to choose, and `plan` comes back.
ROWPOOL_COMPILED result<plan> tune(const any_executor& exec, const plan& plan,
                                   const request& sample, const tune_options& options = {});

}  // namespace rowpool

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/lookup/detail/tune.ipp>
#endif
