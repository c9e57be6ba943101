#pragma once

#include <cstdint>
#include <cstring>

#include <rowpool/backend/detail/pass_shapes.hpp>

namespace rowpool::detail {

/// The job of running some passes that join others, which a call has collected for a GPU. It holds
/// copies of them, and is small enough to be a kernel's argument.
struct pass_list {
  static constexpr int most_passes = 12;
  static constexpr int most_words = 112;

  struct entry {
    std::int16_t number;  ///< In `all_passes`.
    std::int16_t first_word;
  };

  fault_record* record = nullptr;
  bool clears_record = false;  ///< Before the first pass.
  std::int16_t count = 0;
  std::int16_t used_words = 0;
  entry entries[most_passes];
  std::uint64_t words[most_words];

  template <class Pass>
  [[nodiscard]] bool has_room_for() const {
    return count < most_passes && used_words + words_of<Pass> <= most_words;
  }

  template <class Pass>
  void add(const Pass& pass) {
    static_assert(words_of<Pass> <= most_words && alignof(Pass) <= alignof(std::uint64_t));
    entries[count++] = {static_cast<std::int16_t>(all_passes::number_of<Pass>()), used_words};
    std::memcpy(words + used_words, static_cast<const void*>(&pass), sizeof pass);
    used_words = static_cast<std::int16_t>(used_words + words_of<Pass>);
  }

 private:
  template <class Pass>
  static constexpr int words_of = static_cast<int>(ceil_div(sizeof(Pass), sizeof(std::uint64_t)));
};

inline status run_on_host(const cpu::executor& /*exec*/, const pass_list& /*list*/) {
  return fail(errc::unsupported, "the host runs each pass as it comes, and takes no list");
}

}  // namespace rowpool::detail
