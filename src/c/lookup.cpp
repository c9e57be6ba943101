#include "src/c/lookup.hpp"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace rowpool::c {
namespace {

static_assert(ROWPOOL_BOUNDS_NONE == static_cast<int>(bounds_policy::none));
static_assert(sizeof(rowpool_counters) == sizeof(feature_counters));

/// A batch's bags say that their indices are slots, in a way that survives a copy of the struct: of
/// `lengths` and `offsets`, one that is empty points at the indices and has this `element_bytes`.
constexpr std::int64_t slots_mark = -0x510'7510;

bool has_slots(const rowpool_bags& given) {
  const rowpool_ints& unused = given.lengths.size == 0 ? given.lengths : given.offsets;
  return unused.element_bytes == slots_mark && unused.data == given.indices.data;
}

/// Tells a request if any of its bags have slots. It allocates nothing, and the caller holds the
/// batch.
request with_marks(const request& input, const rowpool_bags* array, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    if (has_slots(element(array, i))) {
      return detail::internals::make<request>(
          input, std::shared_ptr<const void>(std::shared_ptr<const void>(), array));
    }
  }
  return input;
}

feature_bags read_bags(const void* array, std::size_t position) {
  const auto* first = static_cast<const rowpool_bags*>(array);
  const rowpool_bags& given = element(first, position);
  const bool has_broadcast = first->struct_size > offsetof(rowpool_bags, broadcast);
  const bool weighted = given.weights != nullptr && given.indices.size > 0;
  return {span_of(given.indices),
          span_of(given.offsets),
          span_of(given.lengths),
          given.has_length != 0 ? std::optional(given.length) : std::nullopt,
          {given.weights, weighted ? static_cast<std::size_t>(given.indices.size) : 0},
          has_broadcast && given.broadcast != 0};
}

void check_bags(const rowpool_bags* array, std::size_t count, std::string_view name) {
  check_structs(array, count, name);
  for (std::size_t i = 0; i < count; ++i) {
    const rowpool_bags& given = element(array, i);
    check_ints(given.indices, "indices");
    check_ints(given.offsets, "offsets");
    check_ints(given.lengths, "lengths");
  }
}

request request_of(const rowpool_lookup_args* args, std::size_t features) {
  check_structs(args, 1, "args");
  if ((args->bags == nullptr) == (args->feature_bags == nullptr)) {
    refuse("expected exactly one of bags and feature_bags");
  }
  if (args->feature_bags != nullptr) {
    check_bags(args->feature_bags, features, "feature_bags");
    return with_marks(detail::internals::make<request>(
                          detail::foreign_features{args->feature_bags, features, read_bags}),
                      args->feature_bags, features);
  }
  check_bags(args->bags, 1, "bags");
  const feature_bags all = read_bags(args->bags, 0);
  if (!all.lengths.empty() || all.length) {
    refuse("bags has lengths or a length; expected offsets, or else feature_bags");
  }
  if (all.broadcast) {
    refuse("bags is broadcast; expected that only in feature_bags");
  }
  return with_marks(bags{all.indices, all.offsets, all.weights}, args->bags, 1);
}

lookup_options options_of(const rowpool_lookup_args& args, std::size_t features) {
  return {enum_of<bounds_policy>(args.bounds),
          record_of(args.first_fault),
          span_or_none(args.fault_counts, features),
          bytes_of(args.workspace, args.workspace_bytes),
          span_or_none(reinterpret_cast<feature_counters*>(args.counters), features),
          given_or(args.longest_bag, lookup_options{}.longest_bag)};
}

rowpool_status lookup(detail::lookup_kind kind, const rowpool_executor* executor,
                      const rowpool_plan* plan, const rowpool_lookup_args* args) {
  return guarded([&] {
    const lookup_arguments given(args, require(plan, "plan")->plan);
    return detail::run_lookup(executor_of(executor), kind, plan->plan, given.input, given.part(),
                              output_of(*args, kind, true), given.options);
  });
}

}  // namespace

lookup_arguments::lookup_arguments(const rowpool_lookup_args* args, const plan& plan)
    : input(request_of(args, plan.features().size())),
      options(options_of(widened(*args, args->struct_size), plan.features().size())) {
  if (args->vbe != nullptr) {
    vbe = args->vbe->current->part(args->vbe_lookup);
  }
}

detail::lookup_output output_of(const rowpool_lookup_args& args, detail::lookup_kind kind,
                                bool takes_int8) {
  const bool one_row = args.vbe != nullptr && kind == detail::lookup_kind::pooled;
  const std::int64_t stride = args.out_stride != 0 ? args.out_stride : args.out_columns;
  const auto matrix_of = [&]<class T>(T /*type*/) {
    return detail::output_of(view(static_cast<T*>(args.out), one_row ? 1 : args.out_rows,
                                  args.out_columns, one_row ? 0 : stride));
  };
  if (takes_int8 && args.out_format == ROWPOOL_INT8) {
    return matrix_of(std::uint8_t{});
  }
  switch (args.out_format) {
    case ROWPOOL_FP32: return matrix_of(float{});
    case ROWPOOL_FP16: return matrix_of(float16{});
    case ROWPOOL_BF16: return matrix_of(bfloat16{});
    default:
      refuse("out_format is ", args.out_format, "; expected FP32, FP16",
             takes_int8 ? ", BF16 or INT8" : " or BF16");
  }
}

rowpool_bags bags_of_slots(const feature_bags& given) {
  rowpool_bags made{sizeof(rowpool_bags),
                    ints_of(given.indices),
                    ints_of(given.offsets),
                    ints_of(given.lengths),
                    given.length ? 1 : 0,
                    given.length.value_or(0),
                    given.weights.empty() ? nullptr : given.weights.data(),
                    given.broadcast ? 1 : 0};
  (made.lengths.size == 0 ? made.lengths : made.offsets) = {made.indices.data, 0, slots_mark};
  return made;
}

}  // namespace rowpool::c

namespace rp = rowpool;
using namespace rp::c;

rowpool_status rowpool_workspace_bytes(const rowpool_executor* executor, const rowpool_plan* plan,
                                       int64_t indices, int64_t bags, int64_t ranks,
                                       size_t* bytes) {
  return guarded([&] {
    const auto size = rp::workspace_bytes(executor_of(executor), require(plan, "plan")->plan,
                                          {indices, bags, ranks});
    *require(bytes, "bytes") = rp::detail::to_size(size.value());
  });
}

rowpool_status rowpool_read_counters(rowpool_counters* shared, size_t count,
                                     rowpool_counters* copy) {
  return guarded([&] {
    for (std::size_t f = 0; f < count; ++f) {
      require(copy, "copy")[f] = std::bit_cast<rowpool_counters>(
          rp::read_counters(reinterpret_cast<rp::feature_counters*>(require(shared, "shared"))[f]));
    }
  });
}

rowpool_status rowpool_pooled_lookup(const rowpool_executor* executor, const rowpool_plan* plan,
                                     const rowpool_lookup_args* args) {
  return lookup(rp::detail::lookup_kind::pooled, executor, plan, args);
}

rowpool_status rowpool_sequence_lookup(const rowpool_executor* executor, const rowpool_plan* plan,
                                       const rowpool_lookup_args* args) {
  return lookup(rp::detail::lookup_kind::sequence, executor, plan, args);
}

rowpool_status rowpool_plan_tune(const rowpool_executor* executor, const rowpool_plan* plan,
                                 const rowpool_lookup_args* sample, int32_t sequence,
                                 rowpool_plan** tuned) {
  return guarded([&] {
    *require(tuned, "tuned") = nullptr;
    const lookup_arguments given(sample, require(plan, "plan")->plan);
    if (given.vbe) {
      refuse("the sample has a VBE layout; expected feature_bags alone for a variable batch");
    }
    *tuned = new rowpool_plan(
        rp::tune(executor_of(executor), plan->plan, given.input, {sequence != 0}).value());
  });
}
