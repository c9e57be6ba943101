#pragma once

// Checks a lookup's arguments without reading the arrays, which may be on a device.

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <string_view>
#include <utility>

#include <rowpool/formats/detail/table_checks.hpp>
#include <rowpool/lookup/detail/lookup_job.hpp>

namespace rowpool::detail {

inline status check_plan(const plan_state* plan) {
  return plan != nullptr ? status{}
                         : invalid("the plan is a placeholder; expected one from make_plan()");
}

inline status check_limits(const request_limits& limits) {
  constexpr std::int64_t largest = std::int64_t{1} << 48;
  if (limits.indices < 0 || limits.indices > largest || limits.bags < 0 || limits.bags > largest) {
    return invalid("the limits are ", limits.indices, " indices and ", limits.bags,
                   " bags; expected from 0 to ", largest);
  }
  return limits.ranks != 0 ? check_ranks(limits.ranks) : status{};
}

inline status check_options(const lookup_options& options, int features) {
  if (!is_named(options.bounds, bounds_names)) {
    return invalid("bounds is ", static_cast<int>(options.bounds), "; expected an enumerator");
  }
  if (options.longest_bag < 0) {
    return invalid("longest_bag is ", options.longest_bag, "; expected 0 or more");
  }
  for (const auto& [name, size] : {std::pair("fault_counts", std::ssize(options.fault_counts)),
                                   {"counters", std::ssize(options.counters)}}) {
    if (size != 0 && size != features) {
      return invalid(name, " has ", size, " entries; expected ", features,
                     ", one for each feature");
    }
  }
  return {};
}

inline status check_vbe(const lookup_job& job) {
  const plan_shape& shape = job.shape();
  if (!job.vbe->valid()) {
    return invalid("the VBE part is a placeholder; expected layout.part(i) for one of its lookups");
  }
  if (job.vbe->features() != shape.feature_count()) {
    return invalid("the VBE part has ", job.vbe->features(), " features; the plan has ",
                   shape.feature_count());
  }
  if (job.kind == lookup_kind::sequence) {
    return {};
  }
  const auto& widths = has_scales(job.out.layout.format) ? shape.int8_widths : shape.widths;
  for (int f = 0; f < shape.feature_count(); ++f) {
    if (job.vbe->width(f) != widths.data()[f]) {
      return invalid("the VBE part gives feature ", f, " width ", job.vbe->width(f),
                     "; this plan and output type need ", widths.data()[f]);
    }
  }
  return {};
}

/// The elements that a row of the output must have.
inline std::int64_t needed_columns(const lookup_job& job) {
  const plan_shape& shape = job.shape();
  if (job.kind == lookup_kind::sequence) {
    return shape.features.empty() ? 0
                                  : row_bytes(job.out.layout, shape.widest) / job.out.element_bytes;
  }
  if (job.vbe != nullptr) {
    return job.vbe->output_size();
  }
  const bool int8 = has_scales(job.out.layout.format);
  return shape.width + (int8 ? int8_output_extra * shape.feature_count() : 0);
}

inline status check_output(const lookup_job& job) {
  const lookup_output& out = job.out;
  const std::int64_t needed = needed_columns(job);
  if (out.rows < 0 || out.columns < needed) {
    return job.kind == lookup_kind::pooled && job.vbe != nullptr
               ? invalid("out has ", out.columns, " elements; the VBE layout needs ", needed)
               : invalid("out is ", out.rows, " x ", out.columns,
                         "; expected 0 or more rows of at least ", needed, " columns");
  }
  if (out.column_stride != 1 && needed > 1) {
    return invalid("out has a column stride of ", out.column_stride, "; expected 1 (row-major)");
  }
  if (!product_fits(magnitude(out.row_stride), out.element_bytes)) {
    return invalid("out has a row stride of ", out.row_stride, ", beyond the address space");
  }
  ROWPOOL_TRY(check_stride("output row", out.row_stride_bytes(), needed * out.element_bytes,
                           out.rows, access::write));
  return check_array("out", out.data, out.rows > 0 ? needed : 0,
                     static_cast<int>(out.element_bytes));
}

inline status check_indices(const index_span& indices, std::span<const float> weights) {
  ROWPOOL_TRY(check_array("indices", indices));
  if (!weights.empty() && std::ssize(weights) != indices.size()) {
    return invalid("weights has ", weights.size(), " entries; expected ", indices.size(),
                   ", one for each index");
  }
  return check_array("weights", weights.data(), std::ssize(weights), sizeof(float));
}

/// With VBE the layout says how many bags there are, so that buffers for the largest can be reused.
inline bool has_entries(const lookup_job& job, const index_span& bounds, std::int64_t needed) {
  return job.vbe != nullptr ? bounds.size() >= needed : bounds.size() == needed;
}

inline status check_offsets(const lookup_job& job, const index_span& offsets, std::int64_t bags) {
  if (!has_entries(job, offsets, bags + 1) && !(bags == 0 && offsets.empty())) {
    return invalid("offsets has ", offsets.size(), " entries; expected ", bags + 1, ", for ", bags,
                   " bags");
  }
  return check_array("offsets", offsets);
}

inline status check_feature_bags(const lookup_job& job, const feature_bags& given,
                                 std::int64_t bags) {
  ROWPOOL_TRY(check_indices(given.indices, given.weights));
  const int forms =
      (given.offsets.empty() ? 0 : 1) + (given.lengths.empty() ? 0 : 1) + (given.length ? 1 : 0);
  if (forms > 1 || (forms == 0 && bags > 0)) {
    return invalid("it has ", forms, " of offsets, lengths and length; expected exactly one");
  }
  if (given.length) {
    const std::int64_t length = *given.length;
    if (length < 0 || !product_fits(bags, length) || bags * length > given.indices.size()) {
      return fail(errc::bad_offsets, bags, " bags of length ", length, " do not fit its ",
                  given.indices.size(), " indices");
    }
    return {};
  }
  if (given.lengths.empty()) {
    return check_offsets(job, given.offsets, bags);
  }
  if (!has_entries(job, given.lengths, bags)) {
    return invalid("lengths has ", given.lengths.size(), " entries; expected ", bags,
                   ", one for each bag");
  }
  return check_array("lengths", given.lengths);
}

/// `taker` is the call or the kind of batch that has no use for a broadcast feature.
inline status check_no_broadcast(const request& input, std::string_view taker) {
  for (int f = 0; std::cmp_less(f, input.features()); ++f) {
    if (input.feature(f).broadcast) {
      return invalid("feature ", f, " is broadcast, which ", taker,
                     " does not take; expected bags that are not broadcast");
    }
  }
  return {};
}

ROWPOOL_COLD inline status about_feature(const status& found, const plan_shape& shape, int number,
                                         bool is_broadcast) {
  return about(found, is_broadcast ? "broadcast " : "", shape.feature_label(number));
}

/// Also notes whether any feature is broadcast. A small request may have hundreds of features.
ROWPOOL_FLATTEN inline status check_per_feature_request(lookup_job& job) {
  const int features = job.shape().feature_count();
  if (job.request->features() != static_cast<std::size_t>(features)) {
    return invalid("the request has ", job.request->features(), " features; the plan has ",
                   features);
  }
  for (int f = 0; f < features; ++f) {
    ROWPOOL_TRY(job.with_feature(f, [&](const feature_bags& own) -> status {
      job.broadcasts |= own.broadcast;
      if (own.broadcast && job.vbe != nullptr) {
        return check_no_broadcast(*job.request, "a variable batch");
      }
      // A sequence feature with no bounds at all would otherwise pass as one with no bags.
      const bool unbounded = job.kind == lookup_kind::sequence && job.vbe == nullptr &&
                             !own.length && own.offsets.empty() && own.lengths.empty() &&
                             !own.indices.empty();
      const status found =
          check_feature_bags(job, own, own.broadcast || unbounded ? 1 : job.bags(f, own));
      return found.ok() ? status{} : about_feature(found, job.shape(), f, own.broadcast);
    }));
  }
  return {};
}

/// Also works out the batch of a sequence lookup, which only its offsets show.
inline status check_concatenated_request(lookup_job& job) {
  const int features = job.shape().feature_count();
  const bags& given = job.request->all();
  ROWPOOL_TRY(check_indices(given.indices, given.weights));
  if (job.vbe != nullptr) {
    return check_offsets(job, given.offsets, job.vbe->bags());
  }
  if (job.kind == lookup_kind::sequence) {
    const std::int64_t count = given.offsets.empty() ? 0 : given.offsets.size() - 1;
    job.batch = features > 0 ? count / features : 0;
    if (job.batch * features != count) {
      return invalid("offsets describes ", count, " bags; expected a multiple of the ", features,
                     " features");
    }
  }
  return check_offsets(job, given.offsets, features * job.batch);
}

inline status check_request(lookup_job& job) {
  return job.request->per_feature() ? check_per_feature_request(job)
                                    : check_concatenated_request(job);
}

/// Ids and a cache's slots look alike, and either would read other rows in the other's place.
inline status check_slots(const plan_state& plan, const request& input) {
  if (plan.slots) [[unlikely]] {
    return plan.slots->batch_of(input).status();
  }
  return input.has_slots() ? invalid(
                                 "the request has the slots of a tiered batch; expected ids, or "
                                 "the plan of that batch's tables")
                           : status{};
}

inline status check_job(lookup_job& job) {
  ROWPOOL_TRY(check_plan(job.plan));
  ROWPOOL_TRY(check_options(job.options, job.shape().feature_count()));
  if (job.vbe != nullptr) {
    ROWPOOL_TRY(check_vbe(job));
  }
  ROWPOOL_TRY(check_output(job));
  job.batch = job.kind == lookup_kind::pooled ? job.out.rows : 0;
  ROWPOOL_TRY(check_request(job));
  if (job.broadcasts && job.kind == lookup_kind::sequence) {
    return check_no_broadcast(*job.request, "a sequence lookup");
  }
  return check_slots(*job.plan, *job.request);
}

}  // namespace rowpool::detail
