#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include <rowpool/formats/row_layout.hpp>

namespace rowpool::io::detail {

struct gguf_type {
  std::uint32_t number;
  std::string_view name;
  std::optional<row_format> format{};
};

/// ggml's types. Those with no format are named only for messages.
inline constexpr std::array<gguf_type, 34> gguf_types = {{{0, "F32", row_format::fp32},
                                                          {1, "F16", row_format::fp16},
                                                          {2, "Q4_0", row_format::q4_0},
                                                          {3, "Q4_1"},
                                                          {6, "Q5_0"},
                                                          {7, "Q5_1"},
                                                          {8, "Q8_0", row_format::q8_0},
                                                          {9, "Q8_1"},
                                                          {10, "Q2_K"},
                                                          {11, "Q3_K"},
                                                          {12, "Q4_K", row_format::q4_k},
                                                          {13, "Q5_K", row_format::q5_k},
                                                          {14, "Q6_K", row_format::q6_k},
                                                          {15, "Q8_K"},
                                                          {16, "IQ2_XXS"},
                                                          {17, "IQ2_XS"},
                                                          {18, "IQ3_XXS"},
                                                          {19, "IQ1_S"},
                                                          {20, "IQ4_NL", row_format::iq4_nl},
                                                          {21, "IQ3_S"},
                                                          {22, "IQ2_S"},
                                                          {23, "IQ4_XS"},
                                                          {24, "I8"},
                                                          {25, "I16"},
                                                          {26, "I32"},
                                                          {27, "I64"},
                                                          {28, "F64"},
                                                          {29, "IQ1_M"},
                                                          {30, "BF16", row_format::bf16},
                                                          {34, "TQ1_0"},
                                                          {35, "TQ2_0"},
                                                          {39, "MXFP4", row_format::mxfp4},
                                                          {40, "NVFP4", row_format::nvfp4},
                                                          {41, "Q1_0"}}};

inline std::optional<row_format> gguf_format(std::string_view dtype) {
  const auto* found = std::ranges::find(gguf_types, dtype, &gguf_type::name);
  return found != gguf_types.end() ? found->format : std::nullopt;
}

}  // namespace rowpool::io::detail
