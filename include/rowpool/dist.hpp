#pragma once

// Tables sharded over processes. Needs the CMake target rowpool::dist; docs/sharding.md has more.

#include <rowpool/cache.hpp>
#include <rowpool/dist/mpi.hpp>
#include <rowpool/dist/planner.hpp>
#include <rowpool/dist/sharded.hpp>
#include <rowpool/rowpool.hpp>
