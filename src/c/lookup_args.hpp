#pragma once

// The C++ arguments of a `rowpool_lookup_args`, for a lookup or a grouping.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "src/c/boundary.hpp"
#include "src/c/vbe.hpp"

namespace rowpool::c {

static_assert(ROWPOOL_BOUNDS_NONE == static_cast<int>(bounds_policy::none));

/// A batch's bags say that their indices are slots, in a way that survives a copy of the struct: of
/// `lengths` and `offsets`, one that is empty points at the indices and has this `element_bytes`.
inline constexpr std::int64_t slots_mark = -0x510'7510;

inline void mark_as_slots(rowpool_bags& given) {
  (given.lengths.size == 0 ? given.lengths : given.offsets) = {given.indices.data, 0, slots_mark};
}

inline bool has_slots(const rowpool_bags& given) {
  const rowpool_ints& unused = given.lengths.size == 0 ? given.lengths : given.offsets;
  return unused.element_bytes == slots_mark && unused.data == given.indices.data;
}

/// Tells a request if any of its bags have slots. It allocates nothing, and the caller holds the
/// batch.
inline request with_marks(const request& input, const rowpool_bags* array, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    if (has_slots(element(array, i))) {
      return detail::internals::make<request>(
          input, std::shared_ptr<const void>(std::shared_ptr<const void>(), array));
    }
  }
  return input;
}

inline feature_bags read_bags(const void* array, std::size_t position) {
  const rowpool_bags& given = element(static_cast<const rowpool_bags*>(array), position);
  const bool weighted = given.weights != nullptr && given.indices.size > 0;
  return {span_of(given.indices),
          span_of(given.offsets),
          span_of(given.lengths),
          given.has_length != 0 ? std::optional(given.length) : std::nullopt,
          {given.weights, weighted ? static_cast<std::size_t>(given.indices.size) : 0}};
}

inline status check_bags(const rowpool_bags* array, std::size_t count, std::string_view name) {
  ROWPOOL_TRY(check_structs(array, count, name));
  for (std::size_t i = 0; i < count; ++i) {
    const rowpool_bags& given = element(array, i);
    ROWPOOL_TRY(check_ints(given.indices, "indices"));
    ROWPOOL_TRY(check_ints(given.offsets, "offsets"));
    ROWPOOL_TRY(check_ints(given.lengths, "lengths"));
  }
  return {};
}

inline result<request> request_of(const rowpool_lookup_args& args, std::size_t features) {
  if ((args.bags == nullptr) == (args.feature_bags == nullptr)) {
    return invalid("expected exactly one of bags and feature_bags");
  }
  if (args.feature_bags != nullptr) {
    ROWPOOL_TRY(check_bags(args.feature_bags, features, "feature_bags"));
    return with_marks(detail::internals::make<request>(
                          detail::foreign_features{args.feature_bags, features, read_bags}),
                      args.feature_bags, features);
  }
  ROWPOOL_TRY(check_bags(args.bags, 1, "bags"));
  const feature_bags all = read_bags(args.bags, 0);
  if (!all.lengths.empty() || all.length) {
    return invalid("bags has lengths or a length; expected offsets, or else feature_bags");
  }
  return with_marks(bags{all.indices, all.offsets, all.weights}, args.bags, 1);
}

inline lookup_options options_of(const rowpool_lookup_args& args, std::size_t features) {
  return {enum_of<bounds_policy>(args.bounds),
          record_of(args.first_fault),
          {args.fault_counts, args.fault_counts != nullptr ? features : 0},
          bytes_of(args.workspace, args.workspace_bytes)};
}

inline vbe_part part_of(const rowpool_lookup_args& args) {
  return args.vbe != nullptr ? args.vbe->current->part(args.vbe_lookup) : vbe_part();
}

/// Returns `body(request, VBE part or null, out as a matrix, options)`.
template <bool TakesInt8, class Body>
status with_arguments(detail::lookup_kind kind, const plan& plan, const rowpool_lookup_args* args,
                      const Body& body) {
  ROWPOOL_TRY(check_structs(args, 1, "args"));
  const auto input = request_of(*args, plan.features().size());
  ROWPOOL_TRY(input.status());
  const lookup_options options = options_of(*args, plan.features().size());
  const vbe_part part = part_of(*args);
  const bool one_row = args->vbe != nullptr && kind == detail::lookup_kind::pooled;
  const auto as = [&]<class T>(T /*type*/) {
    const std::int64_t stride = one_row                 ? 0
                                : args->out_stride != 0 ? args->out_stride
                                                        : args->out_columns;
    return body(
        *input, args->vbe != nullptr ? &part : nullptr,
        view(static_cast<T*>(args->out), one_row ? 1 : args->out_rows, args->out_columns, stride),
        options);
  };
  if constexpr (TakesInt8) {
    if (args->out_format == ROWPOOL_INT8) {
      return as(std::uint8_t{});
    }
  }
  switch (args->out_format) {
    case ROWPOOL_FP32: return as(float{});
    case ROWPOOL_FP16: return as(float16{});
    case ROWPOOL_BF16: return as(bfloat16{});
    default:
      return invalid("out_format is ", args->out_format, "; expected FP32, FP16",
                     TakesInt8 ? ", BF16 or INT8" : " or BF16");
  }
}

}  // namespace rowpool::c
