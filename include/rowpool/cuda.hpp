#pragma once

// The CUDA back end. Needs the CMake target rowpool::cuda, and neither nvcc nor a CUDA header.

#include <rowpool/backend/cuda_executor.hpp>
#include <rowpool/lookup/options.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/lookup/request.hpp>
#include <rowpool/lookup/vbe_layout.hpp>
#include <rowpool/tables/cuda_copies.hpp>
#include <rowpool/train/detail/cuda_optimizer.hpp>
#include <rowpool/train/optimizers.hpp>
#include <rowpool/train/trainer.hpp>
