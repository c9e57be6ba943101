#pragma once

// Tables, requests and checkpoints as safetensors files. Needs the CMake target rowpool::io.

#include <rowpool/io/checkpoints.hpp>
#include <rowpool/io/publish.hpp>
#include <rowpool/io/requests.hpp>
#include <rowpool/io/safetensors.hpp>
#include <rowpool/io/tables.hpp>
#include <rowpool/rowpool.hpp>
