// Tables that change while they are served. docs/serving.md shows how.
#pragma once

#include <rowpool/lookup/live_changes.hpp>
#include <rowpool/lookup/live_plan.hpp>
#include <rowpool/rowpool.hpp>
