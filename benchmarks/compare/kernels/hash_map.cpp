// What an engine on FBGEMM does with raw ids: it finds their rows in a hash map first.

#include <map>
#include <memory>

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "benchmarks/compare/kernels/contestants.hpp"

namespace rowpool::bench {
namespace {

/// Gives the map the huge pages that Rowpool's index has.
template <class T>
struct huge_allocator {
  using value_type = T;

  huge_allocator() = default;
  template <class Other>
  huge_allocator(const huge_allocator<Other>& other) : blocks(other.blocks) {}

  T* allocate(std::size_t count) {
    const detail::shared_bytes made = detail::allocate_on_host(count * sizeof(T), true).value();
    return reinterpret_cast<T*>(blocks->emplace(made.get(), made).first->second.get());
  }
  void deallocate(T* block, std::size_t /*count*/) { blocks->erase(block); }
  bool operator==(const huge_allocator&) const = default;

  std::shared_ptr<std::map<void*, detail::shared_bytes>> blocks =
      std::make_shared<std::map<void*, detail::shared_bytes>>();
};

using row_map =
    absl::flat_hash_map<std::int64_t, std::int32_t, absl::Hash<std::int64_t>, std::equal_to<>,
                        huge_allocator<std::pair<const std::int64_t, std::int32_t>>>;

}  // namespace

std::vector<contestant> map_contestants(const traffic& load, const contestant& kernel) {
  const auto rows = std::make_shared<row_map>();
  rows->reserve(static_cast<std::size_t>(load.tables()[0].rows));
  for (std::int32_t row = 0; row < load.tables()[0].rows; ++row) {
    rows->emplace(key_of(row), row);
  }
  std::vector<contestant> all;
  for (const std::size_t ahead : {0U, 4U, 8U, 16U, 32U}) {
    all.push_back({fmt::format("map {} ahead, {}", ahead, kernel.setting),
                   [=, found = std::make_shared<race_request>()](const race_request& request,
                                                                 std::byte* out) {
                     const std::vector<std::int64_t>& keys = request.keys;
                     found->indices.resize(keys.size());
                     found->offsets = request.offsets;
                     for (std::size_t i = 0; i < keys.size(); ++i) {
                       if (ahead > 0 && i + ahead < keys.size()) {
                         rows->prefetch(keys[i + ahead]);
                       }
                       const auto entry = rows->find(keys[i]);
                       found->indices[i] = entry != rows->end() ? entry->second : 0;
                     }
                     kernel.run(*found, out);
                   }});
  }
  return all;
}

}  // namespace rowpool::bench
