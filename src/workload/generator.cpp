#include <algorithm>
#include <atomic>
#include <map>
#include <numeric>

#include <rowpool/core/detail/tasks.hpp>
#include <rowpool/workload/generator.hpp>

#include "src/support/catching.hpp"
#include "src/support/memory_limit.hpp"
#include "src/support/random/ranks.hpp"
#include "src/workload/config_checks.hpp"
#include "src/workload/shapes.hpp"

namespace rowpool::workload {
namespace {

using namespace detail;

/// Each has a random stream of its own, so that one does not change the others.
enum class topic : std::uint8_t {
  tables,
  batch,
  lengths,
  scatter,
  order,
  ids,
  weights,
  reuse,
  tags
};

/// FBGEMM's order: ids are sorted by a tag, which for most repeats lies just after an earlier one.
template <class Index>
void bunch_repeats(std::span<Index> ids, random_stream random) {
  constexpr double fresh_tags = 0.4;
  constexpr double closeness = 5;
  std::ranges::sort(ids);
  std::vector<std::pair<double, Index>> tagged;
  tagged.reserve(ids.size());
  while (tagged.size() < ids.size()) {
    const std::int64_t first = std::ssize(tagged);
    const Index id = ids.data()[first];
    const std::int64_t count = std::ranges::upper_bound(ids, id) - ids.begin() - first;
    for (std::int64_t use = 0; use < count; ++use) {
      double tag = random.unit();
      if (use > 0 && random.unit() >= fresh_tags) {
        tag = tagged.data()[first + random.below(use)].first;
        tag += random.exponential() / (closeness * static_cast<double>(count));
      }
      tagged.emplace_back(tag, id);
    }
  }
  std::ranges::sort(tagged);
  std::ranges::transform(tagged, ids.begin(), &std::pair<double, Index>::second);
}

result<io::index_vector> vector_for(std::string_view key, std::optional<integer_type> type,
                                    std::int64_t largest) {
  const bool fits = std::in_range<std::int32_t>(largest);
  if (type == integer_type::int32 && !fits) {
    return invalid("indices_params.", key, " is torch.int32, which cannot hold ", largest);
  }
  return type == integer_type::int64 || !fits ? io::index_vector(std::vector<std::int64_t>())
                                              : io::index_vector(std::vector<std::int32_t>());
}

status check_memory(const data_config& config, const generator_options& options) {
  const result<footprint> size = footprint_of(config);
  ROWPOOL_TRY(size.status());
  // Reuse keeps the request before, and FBGEMM's order sorts pairs of 16 bytes.
  const double requests = 1 + (options.reuse > 0 ? 1 : 0) + (options.fbgemm_order ? 4 : 0);
  const double needed = size->generator_bytes + requests * size->request_bytes;
  const double limit =
      options.memory_limit ? static_cast<double>(*options.memory_limit) : memory_limit_bytes();
  if (needed > std::min(limit, 0x1p60)) {
    return fail(errc::out_of_memory, "a request would take ", size_text(needed),
                " of memory; there are ", size_text(limit));
  }
  return {};
}

}  // namespace

class generator::state {
 public:
  state(const data_config& config, const generator_options& options)
      : tables(draw_tables(config, {options.seed, static_cast<int>(topic::tables)})),
        options_(options),
        weighted_(config.weighted) {}

  status prepare(const data_config& config) {
    const std::vector<std::int64_t> sizes = draw_batch_sizes(config, stream(topic::batch));
    const std::int64_t ranks = std::ssize(sizes) / config.features;
    std::int64_t largest_id = 0;
    for (std::int64_t f = 0; f < config.features; ++f) {
      const std::int64_t table = tables.of_feature.data()[f];
      const std::int64_t table_rows = tables.shapes.data()[table].rows;
      const std::int64_t rows = std::min(entry_or(config.feature_rows, f, table_rows), table_rows);
      const std::int64_t* own_sizes = sizes.data() + f * ranks;
      std::vector<std::int64_t> lengths =
          draw_lengths(config.bags, f, std::reduce(own_sizes, own_sizes + ranks),
                       stream(topic::lengths).branch(f));
      const std::int64_t count = std::reduce(lengths.begin(), lengths.end());
      if (count > 0 && rows == 0) {
        return invalid("feature ", f, ": cannot draw ids from a table with no rows");
      }
      for (std::int64_t first = 0; first < count; first += piece_ids) {
        pieces_.push_back({f, ids_ + first, std::min(piece_ids, count - first)});
      }
      features_.push_back({&sampler_for(entry_or(config.feature_ids, f, config.ids), rows),
                           {rows, stream(topic::scatter).branch(table).next()},
                           std::move(lengths),
                           ids_,
                           count});
      ids_ += count;
      largest_id = std::max(largest_id, rows - 1);
    }
    const auto indices = vector_for("index_dtype", config.ids.index_type, largest_id);
    const auto offsets = vector_for("offset_dtype", config.ids.offset_type, ids_);
    ROWPOOL_TRY(indices.status());
    ROWPOOL_TRY(offsets.status());
    blank_ = {.indices = *indices,
              .offsets = *offsets,
              .feature_table_map = tables.of_feature,
              .ranks = ranks_of(config.batch)};
    if (blank_.ranks > 0) {
      blank_.batch_sizes = sizes;
    }
    return {};
  }

  io::stored_request next() {
    io::stored_request request = blank_;
    request.weights.resize(weighted_ ? static_cast<std::size_t>(ids_) : 0);
    std::visit([&](auto& offsets) { fill_offsets(offsets); }, request.offsets);
    std::visit([&](auto& ids) { fill_ids(ids, request.weights); }, request.indices);
    if (options_.reuse > 0) {
      previous_ = request.indices;
    }
    ++number_;
    return request;
  }

  drawn_tables tables;

 private:
  struct drawn_feature {
    const rank_sampler* rank;
    rank_scatter scatter;
    std::vector<std::int64_t> lengths;
    std::int64_t first_id;
    std::int64_t ids;
  };

  /// What one thread draws at a time, from random streams of its own.
  struct piece {
    std::int64_t feature;
    std::int64_t first;
    std::int64_t count;
  };
  static constexpr std::int64_t piece_ids = 1 << 16;

  [[nodiscard]] random_stream stream(topic about) const {
    return {options_.seed, static_cast<std::uint64_t>(about)};
  }
  [[nodiscard]] random_stream stream(topic about, std::int64_t position) const {
    return stream(about).branch(number_).branch(position);
  }

  const rank_sampler& sampler_for(const id_distribution& ids, std::int64_t rows) {
    const rank_curve curve{ids.heavy_hitters, ids.zipf_q, ids.zipf_s, rows};
    return samplers_.try_emplace({rows, ids.zipf_s, ids.zipf_q, ids.heavy_hitters}, curve)
        .first->second;
  }

  /// Lengths change places, so that a processor cannot learn them.
  template <class Offset>
  void fill_offsets(std::vector<Offset>& offsets) {
    offsets.push_back(0);
    for (drawn_feature& each : features_) {
      if (std::ranges::adjacent_find(each.lengths, std::not_equal_to{}) != each.lengths.end()) {
        stream(topic::order, each.first_id).shuffle(std::span(each.lengths));
      }
      for (const std::int64_t length : each.lengths) {
        offsets.push_back(static_cast<Offset>(offsets.back() + length));
      }
    }
  }

  template <class Work>
  void for_each_piece(const Work& work) const {
    std::atomic<std::size_t> taken = 0;
    host::run_tasks(options_.threads, ids_ > piece_ids ? host::concurrency_of(options_.threads) : 1,
                    [&](int /*task*/) {
                      for (std::size_t i = taken++; i < pieces_.size(); i = taken++) {
                        work(pieces_[i]);
                      }
                    });
  }

  template <class Index>
  void fill_ids(std::vector<Index>& ids, std::vector<float>& weights) const {
    ids.resize(static_cast<std::size_t>(ids_));
    for_each_piece([&](const piece& part) {
      draw_ids(part, ids.data() + part.first);
      if (weighted_) {
        draw_weights(part, weights.data() + part.first);
      }
    });
    for (std::size_t f = 0; options_.fbgemm_order && f < features_.size(); ++f) {
      const drawn_feature& each = features_[f];
      bunch_repeats(std::span(ids.data() + each.first_id, static_cast<std::size_t>(each.ids)),
                    stream(topic::tags, each.first_id));
    }
    if (options_.reuse > 0 && number_ > 0) {
      const Index* before = std::get<std::vector<Index>>(previous_).data();
      for_each_piece([&](const piece& part) {
        random_stream random = stream(topic::reuse, part.first);
        for (std::int64_t i = part.first; i < part.first + part.count; ++i) {
          ids.data()[i] = (random.unit() < options_.reuse ? before : ids.data())[i];
        }
      });
    }
  }

  template <class Index>
  void draw_ids(const piece& part, Index* ids) const {
    const drawn_feature& own = features_.data()[part.feature];
    random_stream random = stream(topic::ids, part.first);
    // Two loops, so that the second one's mispredictions do not stall the first one's loads.
    std::generate_n(ids, part.count, [&] { return static_cast<Index>((*own.rank)(random)); });
    if (!options_.fbgemm_order) {
      std::transform(ids, ids + part.count, ids, [scatter = own.scatter](Index rank) {
        return static_cast<Index>(scatter(rank));
      });
    }
  }

  void draw_weights(const piece& part, float* weights) const {
    random_stream random = stream(topic::weights, part.first);
    for (std::int64_t i = 0; i < part.count; i += 2) {
      const auto [even, odd] = random.normals();
      weights[std::min(i + 1, part.count - 1)] = static_cast<float>(odd);
      weights[i] = static_cast<float>(even);
    }
  }

  generator_options options_;
  bool weighted_;
  std::map<std::tuple<std::int64_t, double, double, std::vector<double>>, rank_sampler> samplers_;
  std::vector<drawn_feature> features_;
  std::vector<piece> pieces_;
  std::int64_t ids_ = 0;
  io::stored_request blank_;  ///< What all requests share, and the types of their arrays.
  io::index_vector previous_;
  std::int64_t number_ = 0;
};

result<generator> generator::make(const data_config& config, const generator_options& options) {
  if (!(options.reuse >= 0 && options.reuse <= 1)) {
    return invalid("reuse is ", options.reuse, "; expected from 0 to 1");
  }
  ROWPOOL_TRY(check_memory(config, options));
  return catching([&]() -> result<generator> {
    auto made = std::make_unique<state>(config, options);
    ROWPOOL_TRY(made->prepare(config));
    return generator(std::move(made));
  });
}

generator::generator(std::unique_ptr<state> made) : state_(std::move(made)) {}
generator::generator(generator&& other) noexcept = default;
generator& generator::operator=(generator&& other) noexcept = default;
generator::~generator() = default;

std::span<const table_shape> generator::tables() const { return state_->tables.shapes; }

std::span<const std::int64_t> generator::feature_table_map() const {
  return state_->tables.of_feature;
}

result<io::stored_request> generator::next() {
  return catching([&]() -> result<io::stored_request> { return state_->next(); });
}

}  // namespace rowpool::workload
