#pragma once

// The operators around a lookup, on any executor. docs/operators.md has what they have in common.

#include <rowpool/backend/executors.hpp>
#include <rowpool/formats/table_view.hpp>
#include <rowpool/ops/bucketize.hpp>
#include <rowpool/ops/concat.hpp>
#include <rowpool/ops/devices.hpp>
#include <rowpool/ops/expand.hpp>
#include <rowpool/ops/jagged.hpp>
#include <rowpool/ops/pooled.hpp>
#include <rowpool/ops/reorder.hpp>
#include <rowpool/ops/scans.hpp>
#include <rowpool/ops/score.hpp>
#include <rowpool/ops/select.hpp>
#include <rowpool/ops/strings.hpp>
#include <rowpool/ops/unique.hpp>
#include <rowpool/ops/workspace.hpp>
