#include "benchmarks/gpu/model.hpp"

#include <limits>
#include <utility>

#include "src/reference/reference.hpp"

namespace rowpool::gpu_cases {

model::model(rig& on, shape wanted) : shape_(std::move(wanted)) {
  on.tables.fill(on.stream, shape_.format, shape_.width);
  place_tables(on.tables);
  draw_requests(on);
}

/// The largest tables are cut to the same size, at which all fit.
void model::place_tables(const arena& memory) {
  // Tables start at multiples of this many rows, and so at a sector.
  constexpr std::int64_t step = sector_bytes;
  shape_.most_rows.resize(shape_.bag_sizes.size(), std::numeric_limits<std::int32_t>::max());
  const auto room_for = [](std::int64_t rows) { return detail::ceil_div(rows, step) * step; };
  std::vector<std::int64_t> ascending = shape_.most_rows;
  std::ranges::sort(ascending);
  std::int64_t left = memory.rows().rows;
  std::int64_t cut = 0;
  for (std::int64_t i = 0; i < std::ssize(ascending); ++i) {
    cut = left / (std::ssize(ascending) - i) / step * step;
    if (ascending.data()[i] > cut) {
      break;
    }
    left -= room_for(ascending.data()[i]);
  }
  std::int64_t first = 0;
  for (const std::int64_t most : shape_.most_rows) {
    first_rows_.push_back(first);
    tables_.push_back(memory.rows().slice(first, std::min(most, cut)));
    first += room_for(tables_.back().rows);
  }
}

void model::draw_requests(const rig& on) {
  bench::random_stream random(1, 1);
  host_offsets_.push_back(0);
  for (const std::int64_t mean : shape_.bag_sizes) {
    for (std::int64_t sample = 0; sample < shape_.batch; ++sample) {
      const double off = shape_.bag_sigma > 0 ? shape_.bag_sigma * random.normals().first : 0;
      const std::int64_t length = std::max<std::int64_t>(mean + std::lround(off), 0);
      longest_bag_ = std::max(longest_bag_, length);
      host_offsets_.push_back(host_offsets_.back() + static_cast<std::int32_t>(length));
    }
  }
  offsets_ = cudart::array(on.stream, host_offsets_);

  std::vector<bench::id_sampler> skewed;
  for (std::size_t f = 0; shape_.zipf > 0 && f < tables_.size(); ++f) {
    skewed.emplace_back(tables_[f].rows, shape_.zipf);
  }
  const auto batch = static_cast<std::size_t>(shape_.batch);
  host_ids_.resize(static_cast<std::size_t>(host_offsets_.back()));
  ids_.resize(on.inputs_for(std::ssize(host_ids_) * on.tables.stride()));
  // Backwards, which leaves input 0 on the host.
  for (std::size_t input = ids_.size(); input-- > 0;) {
    for (std::size_t f = 0; f < tables_.size(); ++f) {
      std::generate(host_ids_.begin() + host_offsets_[f * batch],
                    host_ids_.begin() + host_offsets_[(f + 1) * batch], [&] {
                      return static_cast<std::int32_t>(
                          skewed.empty() ? random.below(tables_[f].rows) : skewed[f](random));
                    });
    }
    ids_[input] = cudart::array(on.stream, host_ids_);
  }
}

std::span<const std::int32_t> model::ids_of(std::int64_t bag, std::int64_t count) const {
  return {host_ids_.data() + host_offsets_.data()[bag],
          host_ids_.data() + host_offsets_.data()[bag + count]};
}

std::int64_t model::block_row(std::int64_t feature, std::int64_t id) const {
  return (first_rows_.data()[feature] + id) % arena::period;
}

std::vector<std::int64_t> model::sampled_bags() const {
  std::vector<std::int64_t> sampled;
  for (std::int64_t bag = bag_count() - 1; bag > 0; bag -= bag_count() / 97 + 1) {
    sampled.push_back(bag);
  }
  sampled.push_back(0);
  return sampled;
}

void model::check_lookup(const rig& on, tensor_view<float, 2> out) const {
  std::vector<float> got(static_cast<std::size_t>(shape_.width));
  const auto check = [&](std::int64_t bag, std::span<const std::int64_t> rows, const float* at) {
    on.stream.copy(got.data(), at, got.size() * sizeof(float));
    const reference::row expected = reference::pool(on.tables.block(), {}, rows, {}, {});
    expect(reference::compare(expected, view(got.data(), 1, shape_.width), 0).wrong == 0,
           detail::concat("bag ", bag, " differs from the double-precision reference"));
  };
  for (const std::int64_t bag : sampled_bags()) {
    const std::int64_t feature = bag / shape_.batch;
    std::vector<std::int64_t> rows;
    for (const std::int32_t id : ids_of(bag, 1)) {
      rows.push_back(block_row(feature, id));
    }
    if (shape_.pools) {
      check(bag, rows, &out(bag % shape_.batch, feature * shape_.width));
      continue;
    }
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      check(bag, {rows.data() + i, 1}, &out(host_offsets_.data()[bag] + i, 0));
    }
  }
}

std::int64_t model::sectors_read(const rig& on) const {
  return on.tables.sectors_of(host_ids_) + sectors_in(host_ids_, host_offsets_);
}

void model::describe(record& out) const {
  std::vector<std::int64_t> rows(tables_.size());
  std::ranges::transform(tables_, rows.begin(), &mutable_table_view::rows);
  out.text("format", to_string(shape_.format));
  out.number("width", shape_.width);
  out.number("batch", shape_.batch);
  out.numbers("rows", rows);
  out.numbers("bag_sizes", shape_.bag_sizes);
  out.number("bag_sigma", shape_.bag_sigma);
  out.number("zipf", shape_.zipf);
  out.number("ids", host_ids_.size());
  out.number("inputs", inputs());
  out.text("pace", shape_.how == pace::queued  ? "queued"
                   : shape_.how == pace::eager ? "eager"
                                               : "graph");
}

}  // namespace rowpool::gpu_cases
