#pragma once

// Which segment holds each row's latest record, and how much of each segment is still needed.

#include <cstdint>
#include <memory>
#include <vector>

#include <rowpool/storage/detail/manifest.hpp>

#include "src/storage/file/segment.hpp"
#include "src/storage/id_index.hpp"

namespace rowpool::storage::detail {

class catalog {
 public:
  /// A segment keeps its slot for as long as it is listed. An unused slot has no `file`.
  struct listing {
    std::shared_ptr<const segment> file;
    std::int64_t bytes = 0;
    /// These two count an entry with its share of a summary.
    std::int64_t live_bytes = 0;
    std::int64_t erasure_bytes = 0;
    bool has_summaries = true;
  };

  struct location {
    std::size_t slot;
    std::int64_t offset;
  };

  catalog(const schema& tables, std::int64_t segment_bytes);

  /// Moves on to a later commit of the same store. It reads the summaries of what is new.
  status advance(const std::shared_ptr<const directory>& folder, const manifest& commit,
                 bool direct);

  /// A copy that later changes leave alone.
  [[nodiscard]] catalog share();

  result<std::size_t> add(std::shared_ptr<const segment> file, std::int64_t bytes);
  void drop(std::size_t slot);
  void resize(std::size_t slot, std::int64_t bytes) { slots_[slot].bytes = bytes; }

  void set_summarized(std::size_t slot) { slots_[slot].has_summaries = true; }

  /// Notes the newest entries of the log, which lie in one segment.
  void apply(std::size_t slot, std::span<const listed_entry> newest,
             id_index::held_lock held = nullptr);

  [[nodiscard]] std::optional<location> find(int table, std::int64_t id) const;
  [[nodiscard]] const id_index& index(int table) const { return indexes_.data()[table]; }
  [[nodiscard]] const listing& at(std::size_t slot) const { return slots_[slot]; }
  [[nodiscard]] std::size_t slots() const { return slots_.size(); }
  [[nodiscard]] std::vector<std::size_t> oldest_first() const;
  [[nodiscard]] std::int64_t total(std::int64_t listing::*which) const;
  /// Of the live entries alone, in the first so many tables.
  [[nodiscard]] std::int64_t entry_bytes(std::size_t tables) const;

 private:
  [[nodiscard]] location location_of(std::int64_t place) const;
  void drop_all_but(const manifest& commit);

  std::vector<id_index> indexes_;
  std::vector<std::int64_t> entry_bytes_;
  std::vector<listing> slots_;
  std::size_t first_free_slot_ = 0;  ///< Or one before it.
  std::int64_t slot_places_;
};

}  // namespace rowpool::storage::detail
