#pragma once

// Plain searches for the first fault of a request.

#include <cstdint>

#include <rowpool/lookup/detail/host/task_context.hpp>
#include <rowpool/lookup/detail/row_source.hpp>

namespace rowpool::detail::host {

/// Calls `inspect(feature, source, bag number, range)` for each bag until it returns a fault.
template <class Inspect>
fault_record search_bags(const task_context& context, const Inspect& inspect) {
  for (const prepared_feature& feature : context.plan.features) {
    const bag_source source = context.job.source(feature.number);
    std::int64_t position = 0;
    for (std::int64_t bag = 0; bag < source.bags; ++bag) {
      const bag_range range = source.bag(bag, position);
      if (const fault_record found = inspect(feature, source, bag, range);
          found.kind != fault_kind::none) {
        return found;
      }
      position = range.end;
    }
  }
  return {};
}

/// The first bad bag or, if `indices_too`, bad index.
ROWPOOL_COLD inline fault_record first_input_fault(const task_context& context, bool indices_too) {
  return search_bags(context, [&](const prepared_feature& feature, const bag_source& source,
                                  std::int64_t bag, const bag_range& range) {
    if (range.clamped) {
      return source.fault(feature.number, bag, range.begin);
    }
    fault_record found =
        position_fault(context.sequence() ? 0 : std::ssize(feature.position_weights),
                       feature.number, bag, range.begin, range.size());
    for (std::int64_t i = range.begin;
         indices_too && i < range.end && found.kind == fault_kind::none; ++i) {
      found = index_fault(feature.table, feature.rules, source.indices[i], feature.number, bag, i);
    }
    return found;
  });
}

ROWPOOL_COLD inline fault_record refused_output_fault(const task_context& context,
                                                      fault_tally::place where) {
  return search_bags(context, [&](const prepared_feature& feature, const bag_source& /*source*/,
                                  std::int64_t bag, const bag_range& range) {
    const bool here = feature.number == where.first &&
                      (context.sequence() ? where.second < range.end : where.second == bag);
    const std::int64_t position = context.sequence() ? where.second : range.begin;
    return here ? fault_record{fault_kind::not_representable, feature.number, bag, position}
                : fault_record{};
  });
}

/// Counts the bags that are too long for their position weights, which no task looks for.
inline void count_long_bags(const task_context& context) {
  for (const prepared_feature& feature : context.plan.features) {
    const bag_source source =
        feature.position_weights.empty() ? bag_source{} : context.job.source(feature.number);
    bag_range range{};
    for (std::int64_t bag = 0; bag < source.bags; ++bag) {
      range = source.bag(bag, range.end);
      if (!range.clamped && range.size() > std::ssize(feature.position_weights)) {
        context.faults.add_bad_bag(feature.number);
      }
    }
  }
}

/// A sequence lookup's offsets decide where it writes, so they are all checked before it starts.
inline fault_record first_sequence_bounds_fault(const task_context& context) {
  const lookup_job& job = context.job;
  int passed = 0;
  std::int64_t first_row = 0;
  return search_bags(context, [&](const prepared_feature& feature, const bag_source& source,
                                  std::int64_t bag, const bag_range& range) {
    for (; passed < feature.number; ++passed) {
      first_row += job.sequence_rows(passed);
    }
    return source.sequence_fault(feature.number, bag, range, first_row, job.out.rows);
  });
}

}  // namespace rowpool::detail::host
