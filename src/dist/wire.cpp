#include "src/dist/wire.hpp"

namespace rowpool::dist::detail {
namespace {

/// A conversion sees a buffer as rows of so many values.
constexpr std::int64_t row_values = 512;

}  // namespace

status wire::reserve(const inbound& served, const outbound& asked) {
  served_.starts.assign(1, 0);
  asked_.starts.assign(1, 0);
  for (int rank = 0; rank < peers_.ranks(); ++rank) {
    // This rank's own FP32 blocks are read where its lookups wrote them.
    const bool moves = rank != peers_.rank() || is_narrow();
    served_.starts.push_back(served_.starts.back() + served.values_for(rank));
    asked_.starts.push_back(asked_.starts.back() + (moves ? asked.values_from(rank) : 0));
  }
  const auto room = [](const side& of) { return round_up(of.starts.back(), row_values); };
  for (side* each : {&served_, &asked_}) {
    ROWPOOL_TRY(each->memory.reserve(code_bytes(format_, room(*each)),
                                     is_staged() ? buffer::on::both : buffer::on::device, mover_));
  }
  return is_narrow() ? widened_.reserve(4 * room(asked_), buffer::on::device, mover_) : status{};
}

wire_values wire::served() const {
  const auto as = [&]<class T>(T /*kind*/) -> wire_values {
    return view(reinterpret_cast<T*>(served_.memory.device()), served_.starts.back());
  };
  return !is_narrow() ? as(float{}) : format_ == row_format::fp16 ? as(float16{}) : as(bfloat16{});
}

std::vector<float*> wire::asked() const {
  std::vector<float*> blocks;
  for (int rank = 0; rank < peers_.ranks(); ++rank) {
    const side& from = rank == peers_.rank() && !is_narrow() ? served_ : asked_;
    const buffer& memory = is_narrow() ? widened_ : from.memory;
    blocks.push_back(reinterpret_cast<float*>(memory.device()) + at(from.starts, rank));
  }
  return blocks;
}

status wire::convert(bool narrows) const {
  if (!is_narrow()) {
    return {};
  }
  const std::int64_t rows = ceil_div(asked_.starts.back(), row_values);
  const mutable_table_view halves(asked_.memory.device(), rows, row_values, {format_});
  const mutable_table_view floats(widened_.device(), rows, row_values, {});
  return narrows ? device_.convert(floats, halves) : device_.convert(halves, floats);
}

std::span<std::byte> wire::segment(const side& of, int rank, bool on_host) const {
  std::byte* first = on_host ? of.memory.host() : of.memory.device();
  return {first + code_bytes(format_, at(of.starts, rank)),
          first + code_bytes(format_, at(of.starts, rank + 1))};
}

/// Copies the segments before this rank's own, and those after it.
status wire::stage(const side& of, bool to_host) const {
  if (!is_staged()) {
    return {};
  }
  const int own = peers_.rank();
  for (const auto& [first, end] : {std::pair(0, own), std::pair(own + 1, peers_.ranks())}) {
    const std::int64_t start = code_bytes(format_, at(of.starts, first));
    const std::size_t bytes = to_size(code_bytes(format_, at(of.starts, end)) - start);
    std::byte* host = of.memory.host() + start;
    std::byte* device = of.memory.device() + start;
    ROWPOOL_TRY(to_host ? mover_.copy(host, device, bytes) : mover_.copy(device, host, bytes));
  }
  return {};
}

result<std::int64_t> wire::move(const side& from, const side& to) {
  const bool staged = is_staged();
  ROWPOOL_TRY(peers_.swap([&](int rank) { return segment(from, rank, staged); },
                          [&](int rank) { return segment(to, rank, staged); },
                          mover_.is_device() && !staged));
  ROWPOOL_TRY(stage(to, false));
  const std::span<std::byte> own = segment(from, peers_.rank(), false);
  if (is_narrow()) {
    ROWPOOL_TRY(mover_.copy(segment(to, peers_.rank(), false).data(), own.data(), own.size()));
  }
  return code_bytes(format_, from.starts.back()) - std::ssize(own);
}

}  // namespace rowpool::dist::detail
