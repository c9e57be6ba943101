#pragma once

// Maps Eigen's element types to Rowpool's, and refuses expressions that cannot be viewed.

#include <Eigen/Core>
#include <type_traits>

#include <rowpool/core/float16.hpp>

namespace rowpool::detail {

/// `T`, or `To` if it is `From`, with its `const`.
template <class T, class From, class To>
using renamed = std::conditional_t<std::is_same_v<const T, const From>,
                                   std::conditional_t<std::is_const_v<T>, const To, To>, T>;

template <class Dense>
using eigen_element = renamed<
    renamed<std::remove_pointer_t<decltype(std::declval<Dense&>().data())>, Eigen::half, float16>,
    Eigen::bfloat16, bfloat16>;

template <class Dense>
constexpr void check_viewable() {
  using plain = std::remove_cvref_t<Dense>;
  static_assert((plain::Flags & Eigen::DirectAccessBit) != 0,
                "this Eigen expression has no memory to view: evaluate it into a matrix first");
  static_assert(
      std::is_lvalue_reference_v<Dense> || !std::is_base_of_v<Eigen::PlainObjectBase<plain>, plain>,
      "a view of a temporary Eigen matrix would dangle");
}

}  // namespace rowpool::detail
