#pragma once

// Tables larger than memory. Needs the CMake target rowpool::storage.

#include <rowpool/cache.hpp>
#include <rowpool/rowpool.hpp>
#include <rowpool/storage/cached.hpp>
#include <rowpool/storage/file_store.hpp>
#include <rowpool/storage/in_place.hpp>
#include <rowpool/storage/snapshot.hpp>
#include <rowpool/storage/tiered.hpp>
