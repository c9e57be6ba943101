#pragma once

// One file of the log, and the entries in it. docs/store-format.md gives their bytes.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/schema.hpp>

#include "src/storage/file/batch_reader.hpp"
#include "src/storage/file/pace.hpp"
#include "src/storage/file/summary.hpp"

namespace rowpool::storage::detail {

inline constexpr std::int64_t header_bytes = 16;
inline constexpr std::int64_t entry_alignment = 8;

/// A record, or the erasure of one.
struct entry {
  int table;
  std::int64_t id;
  std::span<const std::byte> record;  ///< Empty for an erasure.

  [[nodiscard]] static std::int64_t bytes_for(std::int64_t record_bytes) {
    return header_bytes + rowpool::detail::round_up(record_bytes, entry_alignment);
  }
  [[nodiscard]] std::int64_t bytes() const { return bytes_for(std::ssize(record)); }
};

class segment final : public record_source {
 public:
  static std::string name_of(std::int64_t number);
  static std::optional<std::int64_t> number_in(std::string_view name);

  segment(std::shared_ptr<const directory> folder, std::int64_t number, std::uint64_t identity,
          bool direct);

  [[nodiscard]] const cached_file& contents() const { return file_; }
  [[nodiscard]] std::int64_t number() const { return number_; }

  /// Writes the `bytes()` of an entry that is to lie at `offset`.
  void encode(const entry& given, std::int64_t offset, std::byte* to) const;

  /// The same for a summary, which is filled up with zeros.
  void encode(const summary& given, summary::place own, std::byte* to) const;

  [[nodiscard]] result<cached_file::handle> open(bool is_first) const override {
    return is_first ? file_.open() : file_.open_within_budget();
  }
  [[nodiscard]] std::int64_t stored_bytes(std::int64_t record_bytes) const override {
    return entry::bytes_for(record_bytes);
  }
  status extract(const std::byte* from, std::int64_t offset, std::int64_t id,
                 std::span<std::byte> record) const override;

  using visitor = std::function<status(std::span<const listed_entry>)>;

  /// What a commit has of the segment beyond an earlier one.
  struct stretch {
    std::int64_t first;
    std::int64_t end;
  };

  /// The summaries of a stretch, the last one first. None if one is missing or damaged.
  [[nodiscard]] result<std::vector<summary>> summaries(const schema& tables, stretch part) const;
  /// The summary that the next entries after a commit's `end` join.
  [[nodiscard]] result<std::optional<summary>> open_summary(const schema& tables,
                                                            std::int64_t end) const;

  /// Visits the entries of a stretch in order, some at a time: from its `summaries`, or else by
  /// reading and checking them all.
  status list(const schema& tables, stretch part, std::span<const summary> found,
              const visitor& visit) const;
  /// Checks every byte up to `end`.
  status verify(const schema& tables, std::int64_t end) const;

  /// Reads some of a segment's records, in the order of their offsets.
  class cursor {
   public:
    cursor(const segment& source, const schema& tables, std::int64_t end);
    /// Checked, and valid until the next call.
    result<std::span<const std::byte>> record_of(const listed_entry& wanted, const pace& traffic);

   private:
    const segment& source_;
    const schema& tables_;
    std::int64_t end_;
    blocks window_;
    stretch held_{0, 0};
  };

 private:
  [[nodiscard]] std::uint32_t seal(const std::byte* start, std::int64_t bytes,
                                   std::int64_t offset) const;
  [[nodiscard]] status damaged(std::int64_t offset) const;
  status check(const std::byte* from, std::int64_t bytes, std::int64_t offset,
               std::int64_t id) const;
  status read(stretch part, const blocks& to) const;
  [[nodiscard]] std::int64_t size_before(const std::byte* end) const;
  [[nodiscard]] result<summary::place> last_summary(std::int64_t end) const;
  [[nodiscard]] result<std::optional<summary>> summary_at(const schema& tables,
                                                          summary::place own) const;
  result<std::int64_t> parse(const schema& tables, std::span<const std::byte> window,
                             std::int64_t start, bool checks_summaries,
                             std::vector<listed_entry>& found) const;
  status scan(const schema& tables, stretch part, bool checks_summaries,
              const visitor& visit) const;

  cached_file file_;
  std::int64_t number_;
  std::uint64_t salt_;
};

/// The bytes of the largest entry of any table.
std::int64_t largest_entry(const schema& tables);

}  // namespace rowpool::storage::detail
