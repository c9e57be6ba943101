// The one list of row formats, from which every table of kernels and every switch is built.
// <rowpool/formats/detail/format_traits.hpp> says what a format defines, and why these includes
// stand outside the guard.

#include <rowpool/formats/traits/floats.hpp>
#include <rowpool/formats/traits/fp8.hpp>
#include <rowpool/formats/traits/gguf_integers.hpp>
#include <rowpool/formats/traits/integer.hpp>
#include <rowpool/formats/traits/k_quants.hpp>
#include <rowpool/formats/traits/microscaling.hpp>
// After fp8.hpp, whose codecs it uses.
#include <rowpool/formats/traits/scaled_bytes.hpp>

#ifndef ROWPOOL_FORMATS_TRAITS_LIST_HPP
#define ROWPOOL_FORMATS_TRAITS_LIST_HPP

#include <rowpool/formats/detail/format_traits.hpp>

namespace rowpool::detail {

using listed_formats = format_list<fp32_traits,                            //
                                   fp16_traits,                            //
                                   bf16_traits,                            //
                                   fp8_traits<row_format::fp8>,            //
                                   fp8_traits<row_format::fp8_e4m3>,       //
                                   integer_traits<row_format::int8, 8>,    //
                                   integer_traits<row_format::int4, 4>,    //
                                   integer_traits<row_format::int2, 2>,    //
                                   fp8_scaled_traits,                      //
                                   int8_signed_traits,                     //
                                   q8_0_traits,                            //
                                   q4_0_traits,                            //
                                   iq4_nl_traits,                          //
                                   mxfp4_traits,                           //
                                   nvfp4_traits,                           //
                                   mxfp8_traits,                           //
                                   mxfp4_ocp_traits,                       //
                                   nvfp4_ocp_traits,                       //
                                   k_minimum_traits<row_format::q4_k, 4>,  //
                                   k_minimum_traits<row_format::q5_k, 5>,  //
                                   q6_k_traits>;

static_assert(listed_formats::in_order(), "list the formats in the order of their enumerators");

template <row_format Format>
using format_traits = listed_formats::at<Format>;

}  // namespace rowpool::detail

#endif
