#include "src/dist/wire.hpp"

#include <rowpool/tables/detail/convert_job.hpp>

namespace rowpool::dist::detail {
namespace {

/// A conversion sees a buffer as rows of so many values.
constexpr std::int64_t row_values = 512;

constexpr std::int64_t bytes_of(precision kind, std::int64_t values) {
  return (kind == full ? 4 : 2) * values;
}

}  // namespace

status wire::reserve(const incoming_request& incoming, const outgoing_request& outgoing) {
  std::int64_t incoming_end = 0;
  std::int64_t outgoing_end = 0;
  for (const precision kind : precisions) {
    incoming_.starts[kind].assign(1, incoming_end);
    outgoing_.starts[kind].assign(1, outgoing_end);
    for (int rank = 0; rank < peers_.ranks(); ++rank) {
      // This rank's own full blocks are read where its lookups wrote them.
      const bool moves = rank != peers_.rank() || kind == narrowed;
      incoming_end += incoming.values_for(kind, rank);
      outgoing_end += moves ? outgoing.values_from(kind, rank) : 0;
      incoming_.starts[kind].push_back(incoming_end);
      outgoing_.starts[kind].push_back(outgoing_end);
    }
    const buffer::on where =
        is_staged() && all_.has_precision[kind] ? buffer::on::both : buffer::on::device;
    ROWPOOL_TRY(incoming_.memory[kind].reserve(bytes_of(kind, incoming_end), where, mover_));
    ROWPOOL_TRY(outgoing_.memory[kind].reserve(bytes_of(kind, outgoing_end), where, mover_));
  }
  return {};
}

tensor_view<float, 1> wire::incoming_values() const {
  return view(reinterpret_cast<float*>(incoming_.memory[full].device()),
              incoming_.starts[full].back());
}

std::vector<block_starts> wire::outgoing_blocks() const {
  const auto start = [](const side& of, precision kind, int rank) {
    return reinterpret_cast<float*>(of.memory[full].device()) + at(of.starts[kind], rank);
  };
  std::vector<block_starts> blocks;
  blocks.reserve(to_size(peers_.ranks()));
  for (int rank = 0; rank < peers_.ranks(); ++rank) {
    blocks.push_back({start(outgoing_, narrowed, rank),
                      start(rank == peers_.rank() ? incoming_ : outgoing_, full, rank)});
  }
  return blocks;
}

status wire::narrow(payload what, fault_record* overflows) const {
  return convert(sender(what), narrowed, overflows);
}

status wire::widen(payload what) const { return convert(receiver(what), full, nullptr); }

status wire::convert(const side& of, precision to, fault_record* overflows) const {
  const auto part = [&](std::int64_t first, std::int64_t rows, std::int64_t width, int number) {
    const auto values = [&](precision kind) {
      return mutable_table_view(of.memory[kind].device() + bytes_of(kind, first), rows, width,
                                {kind == full ? row_format::fp32 : all_.whole.wire});
    };
    // On a device, only a conversion of all or nothing is queued without a wait.
    return rows * width == 0
               ? status{}
               : run_convert(device_,
                             {values(to == full ? narrowed : full), values(to), mover_.is_device(),
                              overflows != nullptr ? overflows + number : nullptr});
  };
  const std::int64_t count = of.starts[narrowed].back();
  const std::int64_t rest = count % row_values;
  ROWPOOL_TRY(part(0, count / row_values, row_values, 0));
  return part(count - rest, 1, rest, 1);
}

std::span<std::byte> wire::segments(const side& of, precision kind, int first, int end,
                                    bool on_host) {
  std::byte* start = on_host ? of.memory[kind].host() : of.memory[kind].device();
  return {start + bytes_of(kind, at(of.starts[kind], first)),
          start + bytes_of(kind, at(of.starts[kind], end))};
}

status wire::stage(payload what) const { return copy_others(sender(what), true); }

/// Copies the segments before this rank's own, and those after it.
status wire::copy_others(const side& of, bool to_host) const {
  const int own = peers_.rank();
  for (const precision kind : precisions) {
    if (!is_staged() || !all_.has_precision[kind]) {
      continue;
    }
    for (const auto& [first, end] : {std::pair(0, own), std::pair(own + 1, peers_.ranks())}) {
      const std::span<std::byte> from = segments(of, kind, first, end, !to_host);
      ROWPOOL_TRY(
          mover_.copy(segments(of, kind, first, end, to_host).data(), from.data(), from.size()));
    }
  }
  return {};
}

result<std::int64_t> wire::move(payload what) {
  const side& from = sender(what);
  const side& to = receiver(what);
  const bool staged = is_staged();
  std::int64_t sent = 0;
  std::array<std::unique_ptr<transfer>, 2> transfers;
  for (const precision kind : precisions) {
    if (!all_.has_precision[kind]) {
      continue;
    }
    auto started = peers_.start(
        [&](int rank) {
          const std::span<std::byte> bytes = segments(from, kind, rank, rank + 1, staged);
          sent += std::ssize(bytes);
          return bytes;
        },
        [&](int rank) { return segments(to, kind, rank, rank + 1, staged); },
        mover_.is_device() && !staged);
    ROWPOOL_TRY(started.status());
    transfers[kind] = std::move(*started);
  }
  for (const std::unique_ptr<transfer>& each : transfers) {
    ROWPOOL_TRY(each ? each->wait() : status{});
  }
  ROWPOOL_TRY(copy_others(to, false));
  const int own = peers_.rank();
  if (const std::span<std::byte> kept = segments(from, narrowed, own, own + 1, false);
      !kept.empty()) {
    ROWPOOL_TRY(
        mover_.copy(segments(to, narrowed, own, own + 1, false).data(), kept.data(), kept.size()));
  }
  return sent;
}

}  // namespace rowpool::dist::detail
