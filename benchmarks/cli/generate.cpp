#include "benchmarks/cli/generate.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <rowpool/quantize.hpp>

#include "benchmarks/cli/errors.hpp"

namespace rowpool::bench {
namespace {

template <class Index>
io::stored_request draw_request(const request_flags& shape, std::span<const std::int64_t> ids,
                                random_stream& random) {
  const std::int64_t per_feature = shape.batch * shape.bag_size;
  std::vector<Index> indices;
  indices.reserve(ids.size() * static_cast<std::size_t>(per_feature));
  for (const std::int64_t count : ids) {
    if (count == 0 && per_feature > 0) {
      refuse("cannot draw ids from a table with no rows");
    }
    const id_sampler sample(std::max<std::int64_t>(count, 1), shape.zipf);
    std::generate_n(std::back_inserter(indices), per_feature,
                    [&] { return static_cast<Index>(sample(random)); });
  }
  std::vector<Index> offsets(ids.size() * static_cast<std::size_t>(shape.batch) + 1);
  for (std::size_t bag = 0; bag < offsets.size(); ++bag) {
    offsets[bag] = static_cast<Index>(static_cast<std::int64_t>(bag) * shape.bag_size);
  }
  std::vector<float> weights(shape.weighted ? indices.size() : 0);
  std::ranges::generate(weights, [&] { return random.centred(); });
  return {std::move(indices), std::move(offsets), std::move(weights)};
}

}  // namespace

void random_rows::fill(const cpu::executor& exec, const mutable_table_view& to) {
  // A slice at a time, so that a quantized table needs no FP32 copy.
  const std::int64_t slice_rows = std::max<std::int64_t>(1, (1 << 16) / to.width);
  std::vector<float> values;
  for (std::int64_t first = 0; first < to.rows; first += slice_rows) {
    const std::int64_t count = std::min(slice_rows, to.rows - first);
    values.resize(static_cast<std::size_t>(count * to.width));
    std::ranges::generate(values, [&] { return random_.centred(); });
    quantize_into(exec, view(values.data(), count, to.width), to.slice(first, count))
        .throw_if_error();
  }
}

io::stored_request random_request(const request_flags& shape, std::span<const std::int64_t> ids,
                                  std::uint64_t seed, std::size_t number) {
  random_stream random(seed, 2 * number + 1);
  const std::int64_t indices = std::ssize(ids) * shape.batch * shape.bag_size;
  const bool narrow =
      std::in_range<std::int32_t>(indices) && std::ranges::all_of(ids, [](std::int64_t count) {
        return std::in_range<std::int32_t>(count);
      });
  return narrow ? draw_request<std::int32_t>(shape, ids, random)
                : draw_request<std::int64_t>(shape, ids, random);
}

}  // namespace rowpool::bench
