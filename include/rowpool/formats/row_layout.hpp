#pragma once

// The types that say how a row is stored. docs/row-formats.md gives the bytes.

#include <cstdint>

namespace rowpool {

/// How a row's values are stored. The integer formats hold unsigned codes, and each row has a scale
/// and a bias: value = scale * code + bias.
enum class row_format : std::uint8_t {
  fp32,      ///< IEEE single precision.
  fp16,      ///< IEEE half precision.
  bf16,      ///< The upper half of an FP32 value.
  fp8,       ///< FBGEMM's 8-bit float: configurable exponent, no infinity or NaN.
  fp8_e4m3,  ///< OCP E4M3, PyTorch's `float8_e4m3fn`.
  int8,      ///< One integer code in each byte.
  int4,      ///< Two integer codes in each byte, the first in the low bits.
  int2,      ///< Four integer codes in each byte, the first in the low bits.
};

/// Where an integer row keeps its scale and bias.
enum class scale_placement : std::uint8_t {
  front,     ///< Before the codes, as in FBGEMM's inference tables.
  back,      ///< After the codes, as in PyTorch's and FBGEMM's fused rows.
  separate,  ///< In two arrays of their own, which `table_view::with_scales` names.
};

/// The type of an integer row's scale and bias.
enum class scale_type : std::uint8_t { fp16, fp32 };

/// A row format with its settings. The defaults are those of FBGEMM's inference tables. Calls
/// refuse a setting that is out of range with `errc::invalid_argument`.
struct row_layout {
  row_format format = row_format::fp32;
  scale_placement scales = scale_placement::front;             ///< Integer formats only.
  rowpool::scale_type scale_type = rowpool::scale_type::fp16;  ///< Integer formats only.
  int exponent_bits = 4;                                       ///< `fp8` only: 1 to 6.
  int exponent_bias = 7;                                       ///< `fp8` only: 0 to 120.
};

}  // namespace rowpool
