#pragma once

// Tables that are keyed by any 64-bit ids, and grow as they are trained.

#include <rowpool/rowpool.hpp>
#include <rowpool/train/hashed_table.hpp>
