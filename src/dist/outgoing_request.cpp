#include "src/dist/outgoing_request.hpp"

#include <algorithm>

#include <rowpool/lookup/detail/lookup_checks.hpp>

namespace rowpool::dist::detail {

status outgoing_request::route(const request& input, std::int64_t samples,
                               const lookup_options& options) {
  const int features = static_cast<int>(all_.whole.features.size());
  if (constexpr std::int64_t most = std::int64_t{1} << 31; samples < 0 || samples >= most) {
    return invalid("samples is ", samples, "; expected from 0 to ", most - 1);
  }
  lookup_job job{lookup_kind::pooled,
                 internals::state_of(all_.outline).get(),
                 &input,
                 nullptr,
                 {},
                 options,
                 samples};
  ROWPOOL_TRY(check_options(options, features));
  ROWPOOL_TRY(check_no_broadcast(input, "a sharded lookup"));
  ROWPOOL_TRY(check_request(job));
  std::vector<storage::detail::route> routes;
  routes.reserve(all_.whole.features.size());
  for (const feature& each : all_.whole.features) {
    const table_spec& table = at(all_.whole.tables, each.table);
    routes.push_back({0, 0, table.rows - 1, id_rules::of(each), table.hashed});
  }
  ROWPOOL_TRY(staged_.read(job, routes, mover_));

  const request on_host = staged_.on_host();
  job.request = &on_host;
  samples_ = samples;
  features_.resize(to_size(features));
  first_rows_.clear();
  std::int64_t first_row = 0;
  for (int f = 0; f < features; ++f) {
    const bag_source source = job.source(f);
    ROWPOOL_TRY(at(features_, f).route(all_, f, source, staged_.keys_of(f)));
    first_rows_.push_back(first_row + source.start(0));
    first_row += job.sequence_rows(f);
  }
  return pack();
}

status outgoing_request::pack() {
  messages_.clear();
  for (int rank = 0; rank < std::ssize(all_.pieces); ++rank) {
    peer_values shape{samples_, 0, 0};
    for (const piece& each : at(all_.pieces, rank)) {
      const routed_feature::share own = share_of(each);
      shape[1] += std::ssize(own.ids);
      shape[2] |= own.weights != nullptr ? 1 : 0;
    }
    messages_.emplace_back(all_, rank, shape);
  }
  ROWPOOL_TRY(packed_.lay_out(buffer::on::host, mover_, [&](workspace_allocator& parts) {
    for (id_message& each : messages_) {
      each.data = parts.allocate<std::byte>(each.size());
    }
  }));
  for (std::size_t rank = 0; rank < messages_.size(); ++rank) {
    if (messages_[rank].size() > 0) {
      write(messages_[rank], all_.pieces[rank]);
    }
  }
  return {};
}

void outgoing_request::write(const id_message& to, std::span<const piece> pieces) const {
  std::int64_t* count = to.counts();
  std::int32_t* lengths = to.lengths();
  std::int64_t first = 0;
  for (const piece& each : pieces) {
    const routed_feature::share own = share_of(each);
    if (all_.id_bytes == 8) {
      std::ranges::copy(own.ids, reinterpret_cast<std::int64_t*>(to.first_id()) + first);
    } else {
      std::ranges::transform(own.ids, reinterpret_cast<std::int32_t*>(to.first_id()) + first,
                             [](std::int64_t id) { return static_cast<std::int32_t>(id); });
    }
    if (!all_.whole.sequence) {
      lengths = std::ranges::copy(own.lengths, lengths).out;
    }
    if (own.weights != nullptr) {
      std::copy_n(own.weights, own.ids.size(), to.weights() + first);
    } else if (to.weighted) {
      std::fill_n(to.weights() + first, own.ids.size(), 1.0F);
    }
    *count++ = std::ssize(own.ids);
    first += std::ssize(own.ids);
  }
}

std::int64_t outgoing_request::values_from(precision kind, int rank) const {
  std::int64_t values = 0;
  for (const piece& each : at(all_.pieces, rank)) {
    values += all_.precision_of(each) == kind ? rows_of(each) * all_.columns_of(each) : 0;
  }
  return values;
}

status outgoing_request::check(const tensor_view<float, 2>& matrix) const {
  const bool sequence = all_.whole.sequence;
  ROWPOOL_TRY(check_output({sequence ? lookup_kind::sequence : lookup_kind::pooled,
                            internals::state_of(all_.outline).get(),
                            nullptr,
                            nullptr,
                            output_of(matrix),
                            {}}));
  if (!sequence) {
    return matrix.shape[0] == samples_ ? status{}
                                       : invalid("out has ", matrix.shape[0],
                                                 " rows; the batch has ", samples_, " samples");
  }
  for (std::size_t f = 0; f < features_.size(); ++f) {
    if (const std::int64_t end = first_rows_[f] + features_[f].size();
        features_[f].size() > 0 && end > matrix.shape[0]) {
      return invalid("out has ", matrix.shape[0], " rows; feature ", f, " needs ", end);
    }
  }
  return {};
}

void outgoing_request::draft_blocks(int feature, std::int64_t first_part,
                                    std::vector<draft>& drafts) const {
  const routed_feature& own = at(features_, feature);
  const rowpool::feature& spec = all_.outline.features()[to_size(feature)];
  const std::span<const int> shards = all_.shards_of(spec.table);
  const std::int64_t width = at(all_.whole.tables, spec.table).width;
  const bool sequence = all_.whole.sequence;
  const std::int64_t column = sequence ? 0 : spec.column.value_or(0);
  const std::int64_t first_row = sequence ? at(first_rows_, feature) : 0;
  const auto add = [&](std::int64_t rows, const output_block& shape) {
    if (rows > 0 && shape.columns > 0) {
      drafts.push_back({shape, rows});
    }
  };
  if (all_.divides_rows(spec.table) && !sequence) {
    add(samples_, {0, first_part, std::ssize(shards), column, width, 0, nullptr,
                   own.factors().empty() ? nullptr : own.factors().data()});
    return;
  }
  for (int part = 0; part < std::ssize(shards); ++part) {
    const shard& from = at(all_.shards, at(shards, part));
    add(rows_of({feature, 0, part}),
        {0, first_part + part, 1, column + from.first_column, from.columns, first_row,
         own.share_of(part).positions, nullptr});
  }
  if (sequence) {
    add(std::ssize(own.absent()), {0, 0, 0, 0, width, first_row, own.absent().data(), nullptr});
    add(own.size(),
        {0, 0, 0, width, all_.outline.sequence_width() - width, first_row, nullptr, nullptr});
  }
}

status outgoing_request::add_blocks(copy_output_blocks& pass,
                                    std::span<const block_starts> starts) {
  std::vector<draft> drafts;
  std::vector<std::int64_t> first_parts{0};
  for (int f = 0; f < std::ssize(features_); ++f) {
    draft_blocks(f, first_parts.back(), drafts);
    first_parts.push_back(first_parts.back() +
                          std::ssize(all_.shards_of(at(all_.whole.features, f).table)));
  }
  std::vector<float*> parts(to_size(first_parts.back()));
  for (std::size_t rank = 0; rank < starts.size(); ++rank) {
    block_starts own = starts[rank];
    for (const piece& each : all_.pieces[rank]) {
      float*& next = own[all_.precision_of(each)];
      at(parts, at(first_parts, each.feature) + each.part) = next;
      next += rows_of(each) * all_.columns_of(each);
    }
  }
  std::vector<output_block> blocks;
  std::int64_t items = 0;
  std::int64_t values = 0;
  for (const auto& [shape, rows] : drafts) {
    blocks.emplace_back(shape).first_item = std::exchange(items, items + rows);
    values += rows * shape.columns;
  }
  pass.count = std::ssize(blocks);
  pass.items = items;
  // Each value is read once and written once.
  pass.cost = 8 * values / std::max<std::int64_t>(items, 1);
  ROWPOOL_TRY(blocks_.lay_out(buffer::on::both, mover_, [&](workspace_allocator& room) {
    // Returns where the device will have the array. While measuring, there is nowhere to copy to.
    const auto keep = [&]<class T>(const T* from, std::int64_t count) {
      T* to = room.allocate<T>(from != nullptr ? count : 0);
      std::copy_n(from, to != nullptr ? count : 0, to);
      return blocks_.on_device(to);
    };
    for (std::size_t s = 0; s < drafts.size(); ++s) {
      blocks[s].rows = keep(drafts[s].shape.rows, drafts[s].rows);
      blocks[s].factors = keep(drafts[s].shape.factors, drafts[s].rows);
    }
    pass.blocks = keep(blocks.data(), std::ssize(blocks));
    pass.parts = keep(parts.data(), std::ssize(parts));
  }));
  return blocks_.upload(mover_);
}

}  // namespace rowpool::dist::detail
