#pragma once

// Recording the shape of traffic, and replaying it. Needs the CMake target rowpool::workload.

#include <rowpool/rowpool.hpp>
#include <rowpool/workload/config.hpp>
#include <rowpool/workload/estimator.hpp>
#include <rowpool/workload/generator.hpp>
#include <rowpool/workload/reporter.hpp>
