#pragma once

#include <cstdint>

#include <rowpool/io/requests.hpp>

namespace rowpool::io::detail {

/// Checks that a request's arrays fit each other and so many tables. Without a
/// `feature_table_map`, each table has one feature.
ROWPOOL_API status check_request(const stored_request& request, std::int64_t tables);

}  // namespace rowpool::io::detail
