#include "src/workload/captured_request.hpp"

#include <algorithm>
#include <utility>

namespace rowpool::workload::detail {
namespace {

using rowpool::detail::bag_source;
using rowpool::detail::to_size;

io::index_vector in_type(std::vector<std::int64_t> values, bool wide) {
  if (wide) {
    return values;
  }
  std::vector<std::int32_t> narrow(values.size());
  std::ranges::transform(values, narrow.begin(),
                         [](std::int64_t each) { return static_cast<std::int32_t>(each); });
  return narrow;
}

}  // namespace

captured_request::captured_request(const rowpool::detail::lookup_job& job)
    : on_host_(job.plan->device == rowpool::detail::host_device) {
  for (const table_view& each : job.shape().tables) {
    tables_.push_back({each.ids(), each.width});
  }
  blank_.ranks = job.vbe != nullptr ? job.vbe->ranks() : 0;
  const bool apart = job.request->per_feature();
  feature_source own;
  for (int f = 0; f < job.shape().feature_count(); ++f) {
    const bag_source source = job.source(f);
    if (apart || f == 0) {
      const index_span bounds = apart ? source.bounds : job.request->all().offsets;
      own.indices =
          add_array(source.indices.data(), source.indices.size(), source.indices.element_bytes());
      own.bounds = add_array(bounds.data(), bounds.size(), bounds.element_bytes());
    }
    if (source.weights != nullptr && (apart || !weighted_)) {
      own.weights = add_array(source.weights, source.indices.size(), sizeof(float));
      weighted_ = true;
    }
    own.source = source;
    features_.push_back(own);
    // Where features share their offsets, the next one's follow.
    own.bounds += source.bags * source.bounds.element_bytes();
    could_have_ids_ = could_have_ids_ || (source.bags > 0 && !source.indices.empty());
    blank_.feature_table_map.push_back(job.shape().features.data()[f].table);
    for (std::int64_t rank = 0; job.vbe != nullptr && rank < blank_.ranks; ++rank) {
      blank_.batch_sizes.push_back(job.vbe->bags(f, rank));
    }
  }
  // Batches differ without a layout in a sequence lookup, and where a feature is broadcast.
  const auto differs = [&](const feature_source& each) {
    return each.source.bags != features_[0].source.bags;
  };
  if (job.vbe == nullptr && std::ranges::any_of(features_, differs)) {
    blank_.ranks = 1;
    for (const feature_source& each : features_) {
      blank_.batch_sizes.push_back(each.source.bags);
    }
  }
}

std::int64_t captured_request::add_array(const void* data, std::int64_t size, int element_bytes) {
  arrays_.emplace_back(
      bytes_, std::span(static_cast<const std::byte*>(data), to_size(size * element_bytes)));
  // The next array is aligned for any index type.
  return std::exchange(bytes_, bytes_ + rowpool::detail::round_up(size * element_bytes, 8));
}

status captured_request::start_copies(const rowpool::detail::device& caller) {
  const auto queue = caller.open_queue();
  ROWPOOL_TRY(queue.status());
  queue_ = *queue;
  const auto memory = queue_->allocate(to_size(bytes_), rowpool::detail::allocation::transient);
  ROWPOOL_TRY(memory.status());
  memory_ = *memory;
  ROWPOOL_TRY(caller.order_after(*queue_));
  status queued;
  for (const auto& [start, array] : arrays_) {
    if (const std::int64_t size = std::ssize(array); queued && size > 0) {
      queued = caller.copy({memory_.get() + start, size, array.data(), size, 1, size});
    }
  }
  // Also after an error, so that the memory is freed behind the copies that were queued.
  const status ordered = queue_->order_after(caller);
  return queued ? ordered : queued;
}

result<io::stored_request> captured_request::collect() const {
  if (queue_->is_host()) {
    return rebuild(memory_.get());
  }
  queue_->adopt_thread();
  std::vector<std::byte> copied(to_size(bytes_));
  ROWPOOL_TRY(queue_->copy_and_wait(copied.data(), memory_.get(), copied.size()));
  return rebuild(copied.data());
}

io::stored_request captured_request::rebuild(const std::byte* copied) const {
  io::stored_request request = blank_;
  std::vector<std::int64_t> indices;
  std::vector<std::int64_t> offsets = {0};
  bool wide_indices = false;
  bool wide_offsets = false;
  for (const feature_source& each : features_) {
    bag_source copy = each.source;
    copy.indices = copy.indices.moved_to(copied + each.indices);
    copy.bounds = copy.bounds.moved_to(copied + each.bounds);
    const auto* weights = reinterpret_cast<const float*>(copied + each.weights);
    wide_indices = wide_indices || copy.indices.element_bytes() == 8 || copy.indices.is_uint32();
    wide_offsets = wide_offsets || copy.bounds.element_bytes() == 8;
    rowpool::detail::bag_range range{};
    for (std::int64_t bag = 0; bag < copy.bags; ++bag) {
      range = copy.bag(bag, range.end);
      for (std::int64_t i = range.begin; i < range.end; ++i) {
        indices.push_back(copy.indices[i]);
        if (weighted_) {
          request.weights.push_back(each.source.weights != nullptr ? weights[i] : 1);
        }
      }
      offsets.push_back(std::ssize(indices));
    }
  }
  request.offsets =
      in_type(std::move(offsets), wide_offsets || !std::in_range<std::int32_t>(indices.size()));
  request.indices = in_type(std::move(indices), wide_indices);
  return request;
}

}  // namespace rowpool::workload::detail
