// The one list of row formats, from which every table of kernels and every switch is built.
// <rowpool/formats/detail/format_traits.hpp> says what a format defines, and why these includes
// stand outside the guard.

#include <rowpool/formats/traits/floats.hpp>
#include <rowpool/formats/traits/fp8.hpp>
#include <rowpool/formats/traits/integer.hpp>

#ifndef ROWPOOL_FORMATS_TRAITS_LIST_HPP
#define ROWPOOL_FORMATS_TRAITS_LIST_HPP

#include <rowpool/formats/detail/format_traits.hpp>

namespace rowpool::detail {

using listed_formats = format_list<fp32_traits,                          //
                                   fp16_traits,                          //
                                   bf16_traits,                          //
                                   fp8_traits<row_format::fp8>,          //
                                   fp8_traits<row_format::fp8_e4m3>,     //
                                   integer_traits<row_format::int8, 8>,  //
                                   integer_traits<row_format::int4, 4>,  //
                                   integer_traits<row_format::int2, 2>>;

static_assert(listed_formats::in_order(), "list the formats in the order of their enumerators");

template <row_format Format>
using format_traits = listed_formats::at<Format>;

}  // namespace rowpool::detail

#endif
