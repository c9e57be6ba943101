// The peers that a user would write, compiled with -O3 -march=native.

#include <algorithm>
#include <memory>

#include <Eigen/Core>

#include <rowpool/lookup/lookup.hpp>

#include "benchmarks/compare/kernels/decoded_rows.hpp"

namespace rowpool::bench {
namespace {

using row_matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <int Bits>
void decode_blocks(const std::uint8_t* __restrict block, std::int64_t width,
                   float* __restrict out) {
  for (const float* end = out + width; out != end; out += 32, block += 2 + 4 * Bits) {
    const auto scale = static_cast<float>(detail::load<Eigen::half>(block));
    if constexpr (Bits == 8) {
      for (int i = 0; i < 32; ++i) {
        out[i] = scale * static_cast<float>(static_cast<std::int8_t>(block[2 + i]));
      }
    } else {
      // Compilers vectorize this only while it is a loop.
#pragma GCC unroll 1
      for (int i = 0; i < 16; ++i) {
        out[i] = scale * static_cast<float>((block[2 + i] & 15) - 8);
        out[16 + i] = scale * static_cast<float>((block[2 + i] >> 4) - 8);
      }
    }
  }
}

}  // namespace

std::vector<contestant> decoding_contestants(const traffic& load, std::string_view name,
                                             const row_decoder& decode) {
  if (load.shape().is_sequence()) {
    return {{std::string(name), [decode](const race_request& request, std::byte* out) {
               decode(request.indices.data(), std::ssize(request.indices),
                      reinterpret_cast<float*>(out));
             }}};
  }
  std::vector<contestant> all;
  const std::int64_t width = load.tables()[0].width;
  for (const std::int64_t at_once : {1, 4, 16, 64}) {
    const auto rows = std::make_shared<row_matrix>(at_once, width);
    all.push_back({detail::concat(name, ", ", at_once, " rows at a time"),
                   [=](const race_request& request, std::byte* out) {
                     Eigen::Map<row_matrix> sums(reinterpret_cast<float*>(out),
                                                 std::ssize(request.offsets) - 1, width);
                     for (std::int64_t bag = 0, i = 0; bag < sums.rows(); ++bag) {
                       for (sums.row(bag).setZero(); i < request.offsets.data()[bag + 1]; ++i) {
                         if (i % at_once == 0) {
                           decode(request.indices.data() + i,
                                  std::min(at_once, std::ssize(request.indices) - i), rows->data());
                         }
                         sums.row(bag) += rows->row(i % at_once);
                       }
                     }
                   }});
  }
  return all;
}

std::vector<contestant> plain_block_contestants(const traffic& load) {
  return decoding_contestants(
      load, "plain loop",
      [rows = load.tables()[0]](const std::int32_t* ids, std::int64_t count, float* out) {
        const auto decode =
            rows.layout.format == row_format::q8_0 ? decode_blocks<8> : decode_blocks<4>;
        for (std::int64_t i = 0; i < count; ++i) {
          decode(reinterpret_cast<const std::uint8_t*>(rows.row(ids[i])), rows.width,
                 out + i * rows.width);
        }
      });
}

std::vector<contestant> eigen_contestants(const traffic& load, const plan& rows) {
  std::vector<contestant> all;
  const tensor_view<const float, 2> queries = load.queries();
  const std::int64_t width = queries.shape[1];
  for (const std::int64_t at_once : {64, 256, 1024, 1 << 14}) {
    const auto found = std::make_shared<row_matrix>(at_once, width);
    all.push_back({detail::concat(at_once, " rows at a time"),
                   [=](const race_request& request, std::byte* out) {
                     Eigen::Map<Eigen::VectorXf> scores(reinterpret_cast<float*>(out),
                                                        std::ssize(request.indices));
                     for (std::int64_t first = 0, query = 0; first < scores.size();
                          first += at_once) {
                       const std::int64_t count = std::min(at_once, scores.size() - first);
                       const std::array offsets{0, static_cast<std::int32_t>(count)};
                       sequence_lookup(cpu::executor{}, rows,
                                       bags{{request.indices.data() + first, count}, offsets},
                                       view(found->data(), count, width))
                           .throw_if_error();
                       for (std::int64_t i = first; i < first + count;) {
                         const std::int64_t end = std::min<std::int64_t>(
                             request.offsets.data()[query + 1], first + count);
                         scores.segment(i, end - i).noalias() =
                             found->middleRows(i - first, end - i) *
                             Eigen::VectorXf::Map(&queries(query, 0), width);
                         query += end == request.offsets.data()[query + 1] ? 1 : 0;
                         i = end;
                       }
                     }
                   }});
  }
  return all;
}

}  // namespace rowpool::bench
