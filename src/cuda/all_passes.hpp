#pragma once

// The definition of every pass.

#include <rowpool/backend/detail/move_rows.hpp>
#include <rowpool/cache/detail/directory_passes.hpp>
#include <rowpool/cache/detail/row_passes.hpp>
#include <rowpool/dist/detail/output_blocks.hpp>
#include <rowpool/lookup/detail/live/passes.hpp>
#include <rowpool/ops/detail/best_lists.hpp>
#include <rowpool/ops/detail/block_passes.hpp>
#include <rowpool/ops/detail/bucketize_passes.hpp>
#include <rowpool/ops/detail/concat_passes.hpp>
#include <rowpool/ops/detail/expand_passes.hpp>
#include <rowpool/ops/detail/jagged_passes.hpp>
#include <rowpool/ops/detail/reorder_passes.hpp>
#include <rowpool/ops/detail/string_passes.hpp>
#include <rowpool/ops/detail/unique_passes.hpp>
#include <rowpool/storage/detail/fetch_passes.hpp>
#include <rowpool/storage/detail/slot_passes.hpp>
#include <rowpool/tables/detail/clipping_search.hpp>
#include <rowpool/train/detail/mark_changes.hpp>
