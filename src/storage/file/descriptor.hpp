#pragma once

// A commit and its folder, as one line of text.

#include <string>
#include <string_view>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/manifest.hpp>

#include "src/support/disk/disk.hpp"

namespace rowpool::storage::detail {

struct named_commit {
  fs::path folder;
  manifest commit;
};

std::string to_descriptor(const fs::path& folder, const manifest& commit);
result<named_commit> from_descriptor(std::string_view text);

}  // namespace rowpool::storage::detail
