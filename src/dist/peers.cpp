#include "src/dist/peers.hpp"

#include <algorithm>

#include "src/support/checksum.hpp"

namespace rowpool::dist::detail {
namespace {

constexpr std::array<std::string_view, 7> call_names = {
    "make_sharded", "send", "lookup", "backward", "save", "load", "publish"};

template <class T>
std::span<std::byte> bytes_of(T& value) {
  return std::as_writable_bytes(std::span(&value, 1));
}

}  // namespace

status peers::agree(collective now, const status& own, std::initializer_list<term> terms,
                    std::span<const peer_values> values) {
  header mine{static_cast<std::int64_t>(now), tables_, static_cast<std::int64_t>(own.code()),
              std::ssize(own.message()),      {},      {}};
  std::ranges::transform(terms, mine.terms.begin(), [](const term& each) {
    return checksum(each.value.data(), each.value.size());
  });
  sent_.assign(to_size(ranks()), mine);
  for (std::size_t peer = 0; peer < values.size(); ++peer) {
    sent_[peer].values = values[peer];
  }
  received_ = sent_;
  ROWPOOL_TRY(swap([&](int peer) { return bytes_of(at(sent_, peer)); },
                   [&](int peer) { return bytes_of(at(received_, peer)); }));

  const auto first_with = [&](const auto& test) {
    return static_cast<int>(std::ranges::find_if(received_, test) - received_.begin());
  };
  const header& first = received_[0];
  if (const int r = first_with([&](const header& h) { return h.call != first.call; });
      r < ranks()) {
    return invalid("rank ", r, ": it calls ", name_of(at(received_, r).call, call_names),
                   " while rank 0 calls ", name_of(first.call, call_names));
  }
  if (const int r = first_with([&](const header& h) { return h.tables != first.tables; });
      r < ranks()) {
    return invalid("rank ", r, ": it calls ", name_of(first.call, call_names),
                   " on other sharded tables than rank 0");
  }
  if (const int r = first_with([](const header& h) { return h.code != 0; }); r < ranks()) {
    return error_of(r, own);
  }
  for (std::size_t t = 0; t < terms.size(); ++t) {
    if (const int r = first_with([&](const header& h) { return h.terms[t] != first.terms[t]; });
        r < ranks()) {
      return invalid("rank ", r, ": it disagrees with rank 0 about ", std::data(terms)[t].about);
    }
  }
  return {};
}

bool peers::any_refused() const {
  return std::ranges::any_of(received_, [](const header& each) { return each.code != 0; });
}

status peers::error_of(int failed, const status& own) {
  const header& its = at(received_, failed);
  std::string text = own.message();
  text.resize(to_size(its.message_bytes));
  const auto text_if = [&](bool wanted) {
    return std::as_writable_bytes(std::span(text.data(), wanted ? text.size() : 0));
  };
  ROWPOOL_TRY(swap([&](int /*peer*/) { return text_if(rank() == failed); },
                   [&](int peer) { return text_if(peer == failed); }));
  return fail(static_cast<errc>(its.code), "rank ", failed, ": ", text);
}

}  // namespace rowpool::dist::detail
