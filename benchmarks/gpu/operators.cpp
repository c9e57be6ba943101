#include <numeric>

#include <rowpool/ops.hpp>

#include "benchmarks/gpu/cases.hpp"

namespace rowpool::gpu_cases {
namespace {

using integers = std::vector<std::int32_t>;

constexpr std::int64_t sparse_features = 26;
constexpr std::int64_t sparse_ids = 1 << 24;

integers random_below(std::int64_t bound, std::int64_t count) {
  bench::random_stream random(3, static_cast<std::uint64_t>(bound));
  integers values(static_cast<std::size_t>(count));
  std::ranges::generate(values, [&] { return static_cast<std::int32_t>(random.below(bound)); });
  return values;
}

integers offsets_from(const integers& lengths) {
  integers offsets(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  return offsets;
}

/// Bags of up to 8 ids, on the host and the device.
struct sparse_batch {
  explicit sparse_batch(const rig& on)
      : lengths(random_below(9, sparse_features * on.given.batch)),
        offsets(offsets_from(lengths)),
        ids(random_below(sparse_ids, offsets.back())),
        device_lengths(on.stream, lengths),
        device_ids(on.stream, ids) {}

  [[nodiscard]] ops::sparse_data data() const { return {device_lengths, device_ids.span()}; }

  integers lengths;
  integers offsets;
  integers ids;
  cudart::array<std::int32_t> device_lengths;
  cudart::array<std::int32_t> device_ids;
};

/// Makes a call, has `is_right` check it, and times it.
void time_operator(rig& on, record& out, std::int64_t entries, std::int64_t sectors,
                   const std::function<status(const cuda::executor&, const ops::options&)>& run,
                   const std::function<bool()>& is_right) {
  const cuda::executor exec = on.stream.executor();
  const cudart::array<std::byte> workspace(ops::workspace_bytes(exec, entries).value());
  const cudart::array<std::int64_t> size(1);
  const auto call = [&](std::size_t /*number*/) {
    run(exec, {workspace.span(), on.fault.data(), size.data()}).throw_if_error();
  };
  on.call_once(call, pace::queued);
  expect(is_right(), "the output differs from the host's");
  on.report(out, on.seconds(call), sectors);
}

}  // namespace

void time_cumsum(rig& on, record& out) {
  const sparse_batch in(on);
  const cudart::array<std::int32_t> sums(std::ssize(in.offsets));
  time_operator(
      on, out, std::ssize(sums), sectors_in(in.lengths, sums),
      [&](const cuda::executor& exec, const ops::options& options) {
        return ops::complete_cumsum(exec, in.device_lengths, sums.span(), options);
      },
      [&] { return sums.read(on.stream) == in.offsets; });
}

void time_jagged_to_dense(rig& on, record& out) {
  constexpr std::int64_t longest = 40;
  constexpr std::int64_t width = 128;
  const std::int64_t batch = detail::ceil_div(on.given.batch, 4);
  const integers offsets = offsets_from(random_below(longest + 1, batch));
  const std::vector<float> values = random_floats(offsets.back() * width, 3);
  std::vector<float> expected(static_cast<std::size_t>(batch * longest * width));
  for (std::int64_t b = 0; b < batch; ++b) {
    std::copy(values.begin() + offsets.data()[b] * width,
              values.begin() + offsets.data()[b + 1] * width,
              expected.begin() + b * longest * width);
  }
  const cudart::array device_offsets(on.stream, offsets);
  const cudart::array device_values(on.stream, values);
  // Not zeros, which would pass for padding.
  const cudart::array dense(on.stream, std::vector<float>(expected.size(), 2));
  time_operator(
      on, out, batch + 1, sectors_in(offsets, values, dense),
      [&](const cuda::executor& exec, const ops::options& options) {
        return ops::jagged_2d_to_dense(
            exec, view(device_values.data(), offsets.back(), width), device_offsets,
            ops::dense_view(dense.data(), batch, longest, width), options);
      },
      [&] { return dense.read(on.stream) == expected; });
}

void time_permute(rig& on, record& out) {
  const sparse_batch in(on);
  const std::int64_t batch = on.given.batch;
  integers order(sparse_features);
  std::iota(order.begin(), order.end(), 0);
  bench::random_stream(3, 0).shuffle(std::span(order));
  integers expected_lengths;
  integers expected_ids;
  for (const std::int64_t f : order) {
    expected_lengths.insert(expected_lengths.end(), in.lengths.begin() + f * batch,
                            in.lengths.begin() + (f + 1) * batch);
    expected_ids.insert(expected_ids.end(), in.ids.begin() + in.offsets.data()[f * batch],
                        in.ids.begin() + in.offsets.data()[(f + 1) * batch]);
  }
  const cudart::array permute(on.stream, order);
  const cudart::array<std::int32_t> lengths(std::ssize(in.lengths));
  const cudart::array<std::int32_t> ids(std::ssize(in.ids));
  time_operator(
      on, out, std::ssize(in.offsets), 2 * sectors_in(lengths, ids),
      [&](const cuda::executor& exec, const ops::options& options) {
        return ops::permute_2d_sparse_data(exec, permute, sparse_features, in.data(),
                                           {lengths.span(), ids.span()}, options);
      },
      [&] {
        return lengths.read(on.stream) == expected_lengths && ids.read(on.stream) == expected_ids;
      });
}

void time_bucketize(rig& on, record& out) {
  constexpr std::int32_t ranks = 8;
  constexpr std::int32_t block = sparse_ids / ranks;
  const sparse_batch in(on);
  integers expected_lengths;
  integers expected_ids;
  for (std::int32_t rank = 0; rank < ranks; ++rank) {
    for (std::size_t bag = 0; bag < in.lengths.size(); ++bag) {
      std::int32_t& length = expected_lengths.emplace_back(0);
      for (std::int32_t i = in.offsets[bag]; i < in.offsets[bag + 1]; ++i) {
        if (in.ids.data()[i] / block == rank) {
          expected_ids.push_back(in.ids.data()[i] % block);
          ++length;
        }
      }
    }
  }
  const cudart::array blocks(on.stream, integers(sparse_features, block));
  const cudart::array<std::int32_t> lengths(std::ssize(expected_lengths));
  const cudart::array<std::int32_t> ids(std::ssize(in.ids));
  time_operator(
      on, out, std::ssize(lengths), sectors_in(in.lengths, in.ids, lengths, ids),
      [&](const cuda::executor& exec, const ops::options& options) {
        return ops::block_bucketize_sparse_features(exec, {.ranks = ranks, .block_sizes = blocks},
                                                    in.data(), {{lengths.span(), ids.span()}},
                                                    options);
      },
      [&] {
        return lengths.read(on.stream) == expected_lengths && ids.read(on.stream) == expected_ids;
      });
}

}  // namespace rowpool::gpu_cases
