#include "src/storage/file/summary.hpp"

#include <algorithm>

#include "src/storage/file/segment.hpp"

namespace rowpool::storage::detail {
namespace {

constexpr std::int64_t runs_offset = header_bytes + 16;
constexpr std::int64_t one_more = std::int64_t{1} << 32;

listed_entry first_of_run(const std::int64_t* run) {
  return listed_entry::of_kind(static_cast<std::uint32_t>(run[0]), run[2], run[1]);
}

}  // namespace

bool listed_entry::fits(const schema& tables) const {
  return table >= 0 && table <= std::ssize(tables.tables) && spec_of(tables, table).has_id(id);
}

std::int64_t listed_entry::bytes(const schema& tables) const {
  return entry::bytes_for(erases ? 0 : spec_of(tables, table).record_bytes());
}

std::optional<summary> summary::decode(const schema& tables, const std::byte* from, place own) {
  summary made(
      {load<std::int64_t>(from + header_bytes), load<std::int64_t>(from + header_bytes + 8)});
  const std::int64_t start = own.end - own.bytes;
  if (made.previous_.end < 0 || made.previous_.end > start) {
    return std::nullopt;
  }
  // Summaries that were added later all lie behind the entries, which may so precede the one
  // before.
  std::int64_t end = 0;
  std::vector<std::int64_t>& words = made.words_;
  words.resize(to_size((own.bytes - least_bytes) / 8));
  std::copy_n(from + runs_offset, 8 * words.size(), reinterpret_cast<std::byte*>(words.data()));
  std::int64_t used = 0;
  while (used < std::ssize(words) && words.data()[used] != 0) {
    const std::int64_t* run = words.data() + used;
    const std::int64_t count = run[0] / one_more;
    if (count < 1 || count > std::ssize(words) - used - 2) {
      return std::nullopt;
    }
    listed_entry each = first_of_run(run);
    const bool all_fit = std::all_of(run + 2, run + 2 + count, [&](std::int64_t id) {
      each.id = id;
      return each.fits(tables);
    });
    if (!all_fit || each.offset < end || each.offset % entry_alignment != 0 ||
        each.offset > start - count * each.bytes(tables)) {
      return std::nullopt;
    }
    end = each.offset + count * each.bytes(tables);
    used += 2 + count;
  }
  words.resize(to_size(used));
  return made;
}

void summary::encode(std::byte* to, std::int64_t bytes) const {
  store(to + header_bytes, previous_.end);
  store(to + header_bytes + 8, previous_.bytes);
  std::fill(std::copy_n(reinterpret_cast<const std::byte*>(words_.data()), 8 * words_.size(),
                        to + runs_offset),
            to + bytes, std::byte{0});
}

void summary::add(const listed_entry& next, std::int64_t bytes) {
  if (next.offset != end_ || static_cast<std::uint32_t>(words_[last_run_]) != next.kind()) {
    last_run_ = words_.size();
    words_.insert(words_.end(), {next.kind(), next.offset});
  }
  words_[last_run_] += one_more;
  words_.push_back(next.id);
  end_ = next.offset + bytes;
}

void summary::list(const schema& tables, std::vector<listed_entry>& to) const {
  for (const std::int64_t* run = words_.data(); run != words_.data() + words_.size();) {
    listed_entry each = first_of_run(run);
    const std::int64_t bytes = each.bytes(tables);
    const std::int64_t* end = run + 2 + run[0] / one_more;
    for (run += 2; run != end; ++run, each.offset += bytes) {
      each.id = *run;
      to.push_back(each);
    }
  }
}

}  // namespace rowpool::storage::detail
