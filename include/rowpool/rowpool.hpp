#pragma once

// Tables, lookups and training, with `default_executor`. Files are in <rowpool/io.hpp>.

#include <rowpool/backend/executors.hpp>
#include <rowpool/core/version.hpp>
#include <rowpool/lookup/lookup.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/lookup/tune.hpp>
#include <rowpool/lookup/vbe.hpp>
#include <rowpool/tables/key_index.hpp>
#include <rowpool/tables/quantize.hpp>
#include <rowpool/tables/table.hpp>
#include <rowpool/train/update.hpp>
