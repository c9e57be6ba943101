#pragma once

// How ranks come to one verdict before anything moves, so that none waits for one that gave up.

#include <array>
#include <initializer_list>
#include <span>
#include <string_view>

#include <rowpool/dist/transport.hpp>
#include <rowpool/train/optimizers.hpp>

#include "src/dist/topology.hpp"

namespace rowpool::dist::detail {

enum class collective : std::uint8_t { make_sharded, send, lookup, backward, save, load, publish };

/// Something that all ranks must say alike.
struct term {
  std::string_view about;
  std::string value;
};

/// Adds numbers to a term's value.
template <class... Numbers>
void describe(std::string& text, Numbers... numbers) {
  ((text += concat(static_cast<std::int64_t>(numbers), " ")), ...);
}

inline term term_for(const training_step& step) {
  return {"the step", concat(step.count, " ", to_bits(step.learning_rate))};
}

/// A few numbers that go with a verdict, which may differ for each peer.
using peer_values = std::array<std::int64_t, 3>;

class peers {
 public:
  explicit peers(std::shared_ptr<transport> link) : link_(std::move(link)) {}

  [[nodiscard]] int rank() const { return link_->rank(); }
  [[nodiscard]] int ranks() const { return link_->ranks(); }
  [[nodiscard]] bool reach_device() const { return link_->reaches_device(); }
  [[nodiscard]] bool are_stuck() const { return link_->is_stuck(); }

  /// Returns the same on all ranks: the error of the lowest that has one, or their first
  /// difference. `values` is empty, or has an entry for each rank.
  status agree(collective now, const status& own, std::initializer_list<term> terms = {},
               std::span<const peer_values> values = {});

  /// Whether some rank is known to have refused the last agreement.
  [[nodiscard]] bool any_refused() const;

  /// Tells these tables' calls from those of others on the same transport.
  void identify(std::int64_t tables) { tables_ = tables; }

  /// What a rank told this one in the last agreement.
  [[nodiscard]] const peer_values& values_from(int from) const {
    return at(received_, from).values;
  }

  /// `to(rank)` and `from(rank)` give the bytes for each other rank, which may be none.
  template <class To, class From>
  result<std::unique_ptr<transfer>> start(const To& to, const From& from, bool on_device = false) {
    exchange all{.on_device = on_device};
    const auto add = [](std::vector<message>& list, int peer, std::span<std::byte> bytes) {
      if (!bytes.empty()) {
        list.push_back({peer, bytes.data(), std::ssize(bytes)});
      }
    };
    // Each rank starts with its neighbour, so that they do not all turn to rank 0 at once.
    for (int step = 1; step < ranks(); ++step) {
      const int peer = (rank() + step) % ranks();
      add(all.sends, peer, to(peer));
      add(all.receives, peer, from(peer));
    }
    return link_->start(all);
  }

  template <class To, class From>
  status swap(const To& to, const From& from, bool on_device = false) {
    const auto started = start(to, from, on_device);
    return started ? (*started)->wait() : started.status();
  }

 private:
  struct header {
    std::int64_t call;
    std::int64_t tables;
    std::int64_t code;
    std::int64_t message_bytes;
    std::array<std::uint64_t, 4> terms;
    peer_values values;
  };

  status error_of(int failed, const status& own);

  std::shared_ptr<transport> link_;
  std::int64_t tables_ = 0;
  std::vector<header> sent_;
  std::vector<header> received_;
};

}  // namespace rowpool::dist::detail
