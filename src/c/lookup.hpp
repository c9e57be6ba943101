#pragma once

// The C++ arguments of a `rowpool_lookup_args`, for a lookup, a grouping or a prefetch.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "src/c/boundary.hpp"

struct rowpool_vbe_layout {
  std::vector<rowpool::plan> plans;  ///< They own the widths that `lookups` views.
  std::vector<rowpool::vbe_lookup> lookups;
  std::int64_t features = 0;
  std::int64_t ranks = 0;
  std::size_t words = 0;
  rowpool::detail::shared_bytes storage;
  std::optional<rowpool::vbe_layout> current;
};

namespace rowpool::c {

template <>
inline constexpr std::size_t first_size<rowpool_bags> = offsetof(rowpool_bags, broadcast);

/// Checks and converts all but the output. It allocates nothing.
struct lookup_arguments {
  lookup_arguments(const rowpool_lookup_args* args, const plan& plan);

  /// Null for a fixed batch.
  [[nodiscard]] const vbe_part* part() const { return vbe ? &*vbe : nullptr; }

  request input;
  lookup_options options;
  std::optional<vbe_part> vbe;
};

/// The output of checked arguments, or the gradient of one, which cannot be INT8.
detail::lookup_output output_of(const rowpool_lookup_args& args, detail::lookup_kind kind,
                                bool takes_int8);

/// The C form of a tiered batch's bags, which says that their indices are slots.
rowpool_bags bags_of_slots(const feature_bags& given);

}  // namespace rowpool::c
