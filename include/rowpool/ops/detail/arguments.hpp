#pragma once

// Checks the shapes of an operator's arguments, without reading them.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <rowpool/backend/detail/pass_call.hpp>
#include <rowpool/core/detail/byte_rows.hpp>
#include <rowpool/ops/detail/elements.hpp>

namespace rowpool::ops::detail {

inline std::string describe(const any_view& given) {
  constexpr std::array<std::string_view, 4> kinds = {"int", "uint", "float", "bfloat"};
  std::string text = concat(name_of(given.type.kind, kinds), 8 * given.type.bytes, " [");
  for (int axis = 0; axis < given.rank; ++axis) {
    text += concat(axis > 0 ? ", " : "", given.shape.data()[axis]);
  }
  return given.is_given() ? text + "]" : "left out";
}

/// A call whose arguments are views of any type.
class arguments : public pass_call {
 public:
  using pass_call::pass_call;

  void require_size(std::string_view name, const index_span& given, std::int64_t size,
                    std::string_view why) {
    require(given.size() == size, name, " has ", given.size(), " entries; expected ", size, ", ",
            why);
  }

  /// The product, which must be the size of something.
  std::int64_t times(std::int64_t a, std::int64_t b) {
    require(a >= 0 && b >= 0 && product_fits(a, b) && a * b <= int64_max / 16, a, " x ", b,
            " is no possible size");
    return ok() ? a * b : 0;
  }

  /// The quotient, which must be exact. Nothing divided by 0 is 0.
  std::int64_t share(std::string_view name, std::int64_t size, std::int64_t parts,
                     std::string_view what) {
    require(parts > 0 ? size % parts == 0 : parts == 0 && size == 0, name, " has ", size,
            " entries; expected as many for each of ", parts, " ", what);
    return ok() && parts > 0 ? size / parts : 0;
  }

  /// `given` has the type of `like`, and from `axis` on its shape.
  void require_like(std::string_view name, const any_view& given, std::string_view other,
                    const any_view& like, int axis) {
    if (ok() && (given.type != like.type || given.rank != like.rank ||
                 !std::equal(given.shape.begin() + std::min(axis, given.rank),
                             given.shape.begin() + given.rank,
                             like.shape.begin() + std::min(axis, given.rank)))) {
      note(invalid(name, " is ", describe(given), " but ", other, " is ", describe(like),
                   "; expected the same type and ", axis == 0 ? "shape" : "shape of a row"));
    }
  }

  void require_arithmetic(std::string_view name, const any_view& given) {
    if (ok() && !has_arithmetic(given.type)) {
      note(invalid(name, " is ", describe(given),
                   "; expected floats, or integers of 32 or 64 bits"));
    }
  }

  /// With `strided`, rows may be apart.
  byte_rows measure(std::string_view name, const any_view& given, access use, bool strided) {
    require(given.rank >= 1 && given.rank <= max_rank, name, " is left out");
    std::int64_t elements = 1;
    bool dense = true;
    for (int axis = ok() ? given.rank : 0; axis-- > 0;) {
      const std::int64_t extent = given.shape.data()[axis];
      dense = dense &&
              (extent <= 1 || given.strides.data()[axis] == elements || (strided && axis == 0));
      require(extent >= 0, name, " has ", extent, " entries on axis ", axis,
              "; expected 0 or more");
      elements = axis > 0 ? times(elements, extent) : elements;
    }
    const std::int64_t bytes = times(elements, given.type.bytes);
    const std::int64_t total = times(given.rows(), bytes);
    require(dense || total == 0, name, " has gaps or is transposed; expected ",
            strided ? "rows of consecutive elements" : "a dense row-major tensor");
    const std::int64_t stride = strided && given.rows() > 1 && total > 0
                                    ? times(given.strides[0], given.type.bytes)
                                    : bytes;
    note(check_stride(name, stride, bytes, given.rows(), use));
    note(check_array(name, given.data, ok() ? total / given.type.bytes : 0, given.type.bytes));
    return ok() ? byte_rows{const_cast<std::byte*>(given.data), given.rows(), bytes, stride}
                : byte_rows{};
  }
};

}  // namespace rowpool::ops::detail
