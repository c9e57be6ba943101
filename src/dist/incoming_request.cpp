#include "src/dist/incoming_request.hpp"

#include <algorithm>

namespace rowpool::dist::detail {

status incoming_request::expect(const peers& senders, const id_message& own) {
  rank_ = senders.rank();
  messages_.clear();
  for (int rank = 0; rank < senders.ranks(); ++rank) {
    messages_.emplace_back(all_, rank_, senders.values_from(rank));
  }
  return received_.lay_out(buffer::on::host, mover_, [&](workspace_allocator& parts) {
    for (int rank = 0; rank < senders.ranks(); ++rank) {
      id_message& each = at(messages_, rank);
      each.data = rank == rank_ ? own.data : parts.allocate<std::byte>(each.size());
    }
  });
}

void incoming_request::find_runs() {
  runs_.clear();
  for (const id_message& from : messages_) {
    std::int64_t first = 0;
    for (std::size_t p = 0; p < at(all_.pieces, rank_).size(); ++p) {
      const std::int64_t ids = from.samples > 0 ? from.counts()[p] : 0;
      runs_.push_back({first, ids, all_.whole.sequence ? ids : from.samples});
      first += ids;
    }
  }
}

void incoming_request::fill(placement where, const arrays& to) const {
  const std::int64_t id_bytes = all_.id_bytes;
  std::int64_t* offset = to.offsets;
  std::int64_t position = 0;
  *offset++ = 0;
  for (const std::int64_t p : own_.pieces[where]) {
    for (std::int64_t rank = 0; rank < std::ssize(messages_); ++rank) {
      const id_message& from = at(messages_, rank);
      const run each = run_of(p, rank);
      if (each.ids > 0) {
        std::copy_n(from.first_id() + each.first * id_bytes, each.ids * id_bytes,
                    to.first_id + position * id_bytes);
      }
      if (each.ids > 0 && from.weighted) {
        std::copy_n(from.weights() + each.first, each.ids, to.weights + position);
      } else if (to.weights != nullptr) {
        std::fill_n(to.weights + position, each.ids, 1.0F);
      }
      const std::int32_t* lengths =
          all_.whole.sequence || each.bags == 0 ? nullptr : from.lengths() + p * from.samples;
      for (std::int64_t bag = 0; bag < each.bags; ++bag) {
        position += lengths != nullptr ? lengths[bag] : 1;
        *offset++ = position;
      }
    }
  }
}

bags incoming_request::view_of(placement where, const arrays& filled) const {
  const auto seen = [&](auto* place) {
    return where == in_memory ? arranged_.on_device(place) : place;
  };
  const std::byte* ids = seen(filled.first_id);
  return {all_.id_bytes == 8 ? index_span(reinterpret_cast<const std::int64_t*>(ids), filled.ids)
                             : index_span(reinterpret_cast<const std::int32_t*>(ids), filled.ids),
          {seen(filled.offsets), filled.bags + 1},
          {seen(filled.weights), filled.weights != nullptr ? to_size(filled.ids) : 0}};
}

/// Returns where each block starts, by rank and piece. A rank's blocks go piece by piece whichever
/// lookup makes them, so it need not know which does.
result<std::vector<std::int64_t>> incoming_request::place_blocks() {
  const std::vector<piece>& pieces = at(all_.pieces, rank_);
  std::vector<std::int64_t> starts(runs_.size());
  std::int64_t end = 0;
  for (const precision kind : precisions) {
    values_[kind].clear();
    for (std::int64_t rank = 0; rank < std::ssize(messages_); ++rank) {
      const std::int64_t first = end;
      for (std::int64_t p = 0; p < std::ssize(pieces); ++p) {
        if (all_.precision_of(at(pieces, p)) != kind) {
          continue;
        }
        const std::int64_t rows = run_of(p, rank).bags;
        const std::int64_t columns = all_.columns_of(at(pieces, p));
        if (!product_fits(rows, 64 * columns) || rows * columns > int64_max / 64 - end) {
          return invalid("the results for rank ", rank, " exceed the address space");
        }
        at(starts, rank * std::ssize(pieces) + p) = std::exchange(end, end + rows * columns);
      }
      values_[kind].push_back(end - first);
    }
  }
  return starts;
}

status incoming_request::lay_out_output(std::span<std::int64_t> storage) {
  const std::vector<piece>& pieces = at(all_.pieces, rank_);
  const std::int64_t ranks = std::ssize(messages_);
  const result<std::vector<std::int64_t>> starts = place_blocks();
  ROWPOOL_TRY(starts.status());
  std::array<std::array<std::vector<std::int64_t>, 3>, 2> lists;
  std::array<vbe_lookup, 2> lookups;
  for (const placement where : placements) {
    auto& [widths, sizes, offsets] = lists[where];
    for (const std::int64_t p : own_.pieces[where]) {
      widths.push_back(all_.columns_of(at(pieces, p)));
      for (std::int64_t rank = 0; rank < ranks; ++rank) {
        sizes.push_back(run_of(p, rank).bags);
        offsets.push_back(at(*starts, rank * std::ssize(pieces) + p));
      }
    }
    const std::int64_t features = std::ssize(widths);
    lookups[where] = {
        widths, view(sizes.data(), features, ranks),
        tensor_view<const std::int64_t, 2>{offsets.data(), {ranks, features}, {1, ranks}}};
  }
  const result<vbe_layout> layout = make_vbe_layout(lookups, storage);
  ROWPOOL_TRY(layout.status());
  parts_ = {layout->part(in_memory), layout->part(in_tiers)};
  return {};
}

status incoming_request::arrange() {
  find_runs();
  const std::int64_t ranks = std::ssize(messages_);
  const bool weighted = std::ranges::any_of(messages_, &id_message::weighted);
  std::array<arrays, 2> each;
  for (const placement where : placements) {
    for (const std::int64_t p : own_.pieces[where]) {
      for (std::int64_t rank = 0; rank < ranks; ++rank) {
        each[where].ids += run_of(p, rank).ids;
        each[where].bags += run_of(p, rank).bags;
      }
    }
  }
  const std::int64_t storage_size = vbe_storage_size(std::ssize(at(all_.pieces, rank_)), ranks, 2);
  std::int64_t* storage = nullptr;
  ROWPOOL_TRY(arranged_.lay_out(buffer::on::both, mover_, [&](workspace_allocator& parts) {
    storage = parts.allocate<std::int64_t>(storage_size);
    for (arrays& to : each) {
      to.first_id = parts.allocate<std::byte>(to.ids * all_.id_bytes);
      to.offsets = parts.allocate<std::int64_t>(to.bags + 1);
      to.weights = parts.allocate<float>(weighted ? to.ids : 0);
    }
  }));
  for (const placement where : placements) {
    fill(where, each[where]);
    requests_[where] = view_of(where, each[where]);
  }
  ROWPOOL_TRY(lay_out_output({storage, to_size(storage_size)}));
  return arranged_.upload(mover_);
}

}  // namespace rowpool::dist::detail
