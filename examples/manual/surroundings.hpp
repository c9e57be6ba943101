#pragma once

#include <rowpool/rowpool.hpp>

namespace rp = rowpool;

using matrix_view = rp::tensor_view<float, 2>;
