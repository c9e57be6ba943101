#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include <rowpool/backend/detail/move_rows.hpp>
#include <rowpool/tables/detail/key_map.hpp>

namespace rowpool::detail {

/// Changes to buckets that others are reading, kept in copies until they can be written back.
class bucket_copies {
 public:
  /// The buckets as changed, until the next `open`.
  [[nodiscard]] bucket_patch patch() const {
    return {entries_.data(), words_.data(), static_cast<std::uint32_t>(entries_.size() - 1)};
  }

  key_bucket<std::int64_t> open(const key_map& map, std::uint32_t place) {
    if (patch().find(place).place_after == 0) {
      places_.push_back(place);
      words_.insert(words_.end(), map.open(place).first, map.open(place).first + words);
      const bool is_full = 3 * places_.size() > entries_.size();
      if (is_full) {
        entries_.assign(2 * entries_.size(), {});
      }
      for (std::size_t copy = is_full ? 0 : places_.size() - 1; copy < places_.size(); ++copy) {
        const auto own = static_cast<std::uint32_t>(places_[copy]);
        entries_.data()[&patch().find(own) - entries_.data()] = {own + 1,
                                                                 static_cast<std::uint32_t>(copy)};
      }
    }
    return {words_.data() + std::int64_t{patch().find(place).copy} * words};
  }

  /// Of what `stage` writes: the copies, their places, the entries, their filter and the patch.
  [[nodiscard]] std::int64_t staged_bytes() const {
    return places_.empty() ? 0 : patch_start() + std::int64_t{sizeof(bucket_patch)};
  }

  /// Fills `image`, which is to be copied to `staging`. Returns what reads the copies there.
  [[nodiscard]] row_remap stage(const row_remap& unpatched, std::byte* image,
                                const std::byte* staging) const {
    if (places_.empty()) {
      return unpatched;
    }
    std::memcpy(image, words_.data(), to_size(places_start()));
    std::memcpy(image + places_start(), places_.data(), 8 * places_.size());
    std::memcpy(image + entries_start(), entries_.data(), 8 * entries_.size());
    const slot_filter<std::byte> filter{image + entries_start() + 8 * entries_.size(),
                                        patch().mask};
    filter.clear();
    for (const std::int64_t place : places_) {
      filter.add(static_cast<std::uint32_t>(place));
    }
    store(image + patch_start(),
          bucket_patch{reinterpret_cast<const bucket_patch::entry*>(staging + entries_start()),
                       reinterpret_cast<const std::int64_t*>(staging), patch().mask});
    return bucket_patch::attach(unpatched,
                                reinterpret_cast<const bucket_patch*>(staging + patch_start()));
  }

  /// Queues the writing of what was staged into a device's buckets.
  status write_staged(const device& on, std::byte* buckets, std::byte* staging) const {
    const std::span places(reinterpret_cast<const std::int64_t*>(staging + places_start()),
                           places_.size());
    return places.empty()
               ? status{}
               : run_pass(on, move_rows::of(on, row_move::put, as_rows(buckets), places, staging));
  }

  status write_now(const device& on, std::byte* buckets) {
    return move_rows_now(on, row_move::put, as_rows(buckets), places_,
                         reinterpret_cast<std::byte*>(words_.data()));
  }

 private:
  static constexpr std::int64_t words = key_bucket<>::words;

  static byte_rows as_rows(std::byte* buckets) { return {buckets, 0, 8 * words, 8 * words}; }

  [[nodiscard]] std::int64_t places_start() const { return 8 * std::ssize(words_); }
  [[nodiscard]] std::int64_t entries_start() const {
    return places_start() + 8 * std::ssize(places_);
  }
  [[nodiscard]] std::int64_t patch_start() const {
    return entries_start() + 8 * std::ssize(entries_) +
           slot_filter<>::bytes_for(std::ssize(entries_));
  }

  std::vector<std::int64_t> places_;
  std::vector<std::int64_t> words_;
  std::vector<bucket_patch::entry> entries_ = std::vector<bucket_patch::entry>(16);
};

}  // namespace rowpool::detail
