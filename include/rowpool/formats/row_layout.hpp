#pragma once

// The types that say how a row is stored. docs/row-formats.md gives the bytes.

#include <cstdint>

namespace rowpool {

/// How a row's values are stored. `int8`, `int4` and `int2` hold unsigned codes, and each row has a
/// scale and a bias: value = scale * code + bias. The formats from `q8_0` on have a scale for each
/// block of columns, and take only widths that are whole blocks.
enum class row_format : std::uint8_t {
  fp32,         ///< IEEE single precision.
  fp16,         ///< IEEE half precision.
  bf16,         ///< The upper half of an FP32 value.
  fp8,          ///< FBGEMM's 8-bit float: configurable exponent, no infinity or NaN.
  fp8_e4m3,     ///< OCP E4M3, PyTorch's `float8_e4m3fn`.
  int8,         ///< One integer code in each byte.
  int4,         ///< Two integer codes in each byte, the first in the low bits.
  int2,         ///< Four integer codes in each byte, the first in the low bits.
  fp8_scaled,   ///< E4M3 times a scale for the row. Read-only.
  int8_signed,  ///< Signed codes times a scale for the row. Read-only.
  q8_0,         ///< GGUF's blocks of 32 signed bytes.
  q4_0,         ///< GGUF's blocks of 32 codes of 4 bits.
  iq4_nl,       ///< The same, with levels that lie closer together near zero.
  mxfp4,        ///< Blocks of 32 4-bit floats, as GGUF lays them out.
  nvfp4,        ///< Blocks of 64 4-bit floats with a scale for each 16, as GGUF lays them out.
  mxfp8,        ///< OCP's blocks of 32 E4M3 values.
  mxfp4_ocp,    ///< MXFP4 as OCP lays it out, with the scales apart. Read-only.
  nvfp4_ocp,    ///< NVFP4 likewise, in blocks of 16. Read-only.
  q4_k,         ///< GGUF's K-quant of 4 bits, in blocks of 256. Read-only, as are the next two.
  q5_k,         ///< That of 5 bits.
  q6_k,         ///< That of 6 bits.
};

/// Where a row keeps its scales and any bias, in a format that `has_scales`.
enum class scale_placement : std::uint8_t {
  front,     ///< Before the codes, as in FBGEMM's inference tables.
  back,      ///< After the codes, as in PyTorch's and FBGEMM's fused rows.
  separate,  ///< In arrays of their own, which `table_view::with_scales` names.
};

/// The type of a whole row's scale and bias. A format with a bias does not take `bf16`.
enum class scale_type : std::uint8_t { fp16, fp32, bf16 };

/// A row format with its settings. The defaults are those of FBGEMM's inference tables. Calls
/// refuse a setting that is out of range with `errc::invalid_argument`.
struct row_layout {
  row_format format = row_format::fp32;
  scale_placement scales = scale_placement::front;             ///< If the format `has_scales`.
  rowpool::scale_type scale_type = rowpool::scale_type::fp16;  ///< If a row has one scale.
  int exponent_bits = 4;                                       ///< `fp8` only: 1 to 6.
  int exponent_bias = 7;                                       ///< `fp8` only: 0 to 120.
  float table_scale = 1;  ///< NVFP4 only: multiplies every value. From 2^-60 to 2^60.
};

}  // namespace rowpool
