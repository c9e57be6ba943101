#pragma once

// The block formats, value by value.

#include <cstddef>
#include <cstdint>
#include <span>

#include "src/reference/reference.hpp"

namespace rowpool::reference {

/// `scales` is null unless those lie beside the blocks.
row decode_blocks(const row_layout& layout, std::int64_t width, const std::byte* codes,
                  const std::byte* scales);

/// The largest magnitude that can be encoded.
double largest_in_blocks(const row_layout& layout);

/// How far encoding may move each value of a block.
double block_error(std::span<const bounded> block, const row_layout& layout);

}  // namespace rowpool::reference
