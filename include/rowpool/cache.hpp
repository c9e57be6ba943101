// The primitives of a row cache, on any executor. docs/cache.md shows how they fit together.
#pragma once

#include <rowpool/backend/executors.hpp>
#include <rowpool/cache/directory.hpp>
#include <rowpool/cache/primitives.hpp>
#include <rowpool/formats/table_view.hpp>
