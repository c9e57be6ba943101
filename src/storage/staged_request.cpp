#include <algorithm>

#include <rowpool/backend/detail/run_pass.hpp>
#include <rowpool/lookup/detail/counting.hpp>
#include <rowpool/lookup/detail/request_extent.hpp>
#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/staged_request.hpp>

namespace rowpool::storage::detail {
namespace {

/// Every array starts on a multiple of this.
constexpr std::int64_t alignment = 16;

std::int64_t bytes_of(const index_span& values) { return values.size() * values.element_bytes(); }
std::int64_t bytes_of(std::span<const float> values) {
  return static_cast<std::int64_t>(values.size_bytes());
}

index_span moved_to(const std::byte* place, const index_span& like) { return like.moved_to(place); }

std::span<const float> moved_to(const std::byte* place, std::span<const float> like) {
  return {reinterpret_cast<const float*>(place), like.size()};
}

/// Returns where the bags end, or the first bad one starts.
std::int64_t check_bags(const bag_source& source, int feature, fault_record& fault) {
  if (source.form == bag_form::fixed) {
    return source.start(source.bags);
  }
  std::int64_t position = source.start(0);
  for (std::int64_t bag = 0; bag < source.bags; ++bag) {
    const bag_range range = source.bag(bag, position);
    if (range.clamped) {
      fault = source.fault(feature, bag, range.begin);
      break;
    }
    position = range.end;
  }
  return position;
}

fault_record first_bad_index(const request_feature& own, int feature, bounds_policy policy) {
  const bag_source& source = own.source;
  for (std::int64_t bag = 0, i = source.start(0);; ++bag) {
    for (const std::int64_t end = source.bag(bag, i).end; i < end; ++i) {
      if (own.to.take(source.indices[i], policy).is_bad) {
        return {fault_kind::bad_index,     feature, bag, i, source.indices[i], own.to.ids(),
                is_lenient(policy) ? 1 : 0};
      }
    }
  }
}

/// The host's `measure_bags` and `route_indices`, for one feature. Returns its first fault.
fault_record route_feature(request_feature& own, int feature, bounds_policy policy,
                           std::int64_t* keys, std::int32_t* slots) {
  fault_record bad_bag;
  const std::int64_t begin = own.source.start(0);
  const std::int64_t end = check_bags(own.source, feature, bad_bag);
  own.begin = own.first_position + begin;
  own.end = own.first_position + end;
  with_values(own.source.indices, [&](const auto* indices) {
    const route to = own.to;
    const index_span given = own.source.indices;
    for (std::int64_t i = begin; i < end; ++i) {
      const routed_index found = to.take(given.value_of(indices[i]), policy);
      keys[i] = found.key;
      slots[i] = found.slot;
      if (found.is_bad || found.slot == pruned) [[unlikely]] {
        ++(found.is_bad ? own.bad_indices : own.pruned_indices);
      }
    }
  });
  const bool index_first =
      own.bad_indices > 0 && (bad_bag.kind == fault_kind::none || !is_lenient(policy));
  return index_first ? first_bad_index(own, feature, policy) : bad_bag;
}

result<bool> is_on_device(const device& on, const void* data) {
  const result<memory_location> place = on.locate(data);
  ROWPOOL_TRY(place.status());
  return place->is == memory_location::kind::device;
}

}  // namespace

result<bool> has_ids_on(const device& on, const request& input) {
  if (!input.per_feature()) {
    return is_on_device(on, input.all().indices.data());
  }
  for (int f = 0; f < static_cast<int>(input.features()); ++f) {
    if (result<bool> found = is_on_device(on, input.feature(f).indices.data()); !found || *found) {
      return found;
    }
  }
  return false;
}

request staged_request::request_of(const std::vector<feature_bags>& parts) const {
  return per_feature_ ? request(parts)
                      : request(bags{parts[0].indices, parts[0].offsets, parts[0].weights});
}

staged_request::feature_keys staged_request::keys_of(int feature) const {
  const request_feature& own = features_[to_size(feature)];
  return {{reinterpret_cast<const std::int64_t*>(memory_.host() + keys_offset_) + own.begin,
           to_size(own.end - own.begin)},
          reinterpret_cast<std::int32_t*>(memory_.host()) + own.begin};
}

request_keys staged_request::keys() const {
  return {{queue_ ? sent_.twin() : const_cast<request_feature*>(features_.data()),
           std::ssize(features_)},
          features_.empty() ? 0 : positions_,
          reinterpret_cast<const std::int64_t*>(memory_.twin() + keys_offset_),
          reinterpret_cast<std::int32_t*>(memory_.twin())};
}

status staged_request::copy(const lookup_job& job, std::span<const route> routes, mover& moves) {
  const bags& all = job.request->all();
  per_feature_ = job.request->per_feature();
  policy_ = job.options.bounds;
  wants_fault_ =
      !is_lenient(policy_) || (job.options.first_fault != nullptr && counts_faults(policy_));
  first_fault_ = {};
  copied_.assign(per_feature_ ? 0 : 1,
                 {.indices = all.indices, .offsets = all.offsets, .weights = all.weights});
  for (int f = 0; per_feature_ && f < job.shape().feature_count(); ++f) {
    copied_.push_back(job.request->feature(f));
  }
  positions_ = extent_of(job).indices;
  keys_offset_ = round_up(positions_ * std::int64_t{sizeof(std::int32_t)}, alignment);
  bounds_offset_ =
      keys_offset_ + round_up(positions_ * std::int64_t{sizeof(std::int64_t)}, alignment);
  std::int64_t needed = bounds_offset_;
  for (const feature_bags& each : copied_) {
    needed += bytes_of(each.indices) + bytes_of(each.offsets) + bytes_of(each.lengths) +
              bytes_of(each.weights) + 4 * alignment;
  }
  ROWPOOL_TRY(memory_.reserve(moves.side_queue(), needed));

  const auto copy_array = [&](std::int64_t start, const void* from, std::int64_t bytes) -> status {
    const result<bool> stays =
        is_deferred_ && bytes > 0 ? is_on_device(moves.caller(), from) : false;
    ROWPOOL_TRY(stays.status());
    if (*stays) {
      return moves.caller().copy(
          {memory_.twin() + start, bytes, static_cast<const std::byte*>(from), bytes, 1, bytes});
    }
    ROWPOOL_TRY(moves.fetch(memory_.host() + start, from, to_size(bytes)));
    return is_deferred_ ? memory_.upload(moves.caller(), bytes, start) : status{};
  };
  status outcome;
  end_offset_ = bounds_offset_;
  // Returns where the device will have it.
  const auto take = [&](auto& array) {
    const std::int64_t start =
        std::exchange(end_offset_, end_offset_ + round_up(bytes_of(array), alignment));
    outcome = outcome ? copy_array(start, array.data(), bytes_of(array)) : outcome;
    array = moved_to(memory_.host() + start, array);
    return moved_to(memory_.twin() + start, array);
  };
  slotted_.clear();
  const auto* slots = reinterpret_cast<const std::int32_t*>(memory_.twin());
  for (feature_bags& each : copied_) {
    slotted_.push_back({{slots, each.indices.size()},
                        take(each.offsets),
                        take(each.lengths),
                        each.length,
                        take(each.weights),
                        each.broadcast});
    slots += each.indices.size();
  }
  indices_offset_ = end_offset_;
  for (feature_bags& each : copied_) {
    take(each.indices);
  }

  const request copied = on_host();
  lookup_job own = job;
  own.request = &copied;
  features_.clear();
  std::int64_t first_position = 0;
  for (int f = 0; f < std::ssize(routes); ++f) {
    features_.push_back({own.source(f), routes.data()[f], first_position});
    first_position += own.sequence_rows(f);
  }
  return outcome;
}

/// It stops at a fault that fails the call, and drops the features after that.
void staged_request::make_keys() {
  auto* slots = reinterpret_cast<std::int32_t*>(memory_.host());
  auto* keys = reinterpret_cast<std::int64_t*>(memory_.host() + keys_offset_);
  std::fill_n(slots, positions_, pruned);
  for (int f = 0; f < std::ssize(features_); ++f) {
    request_feature& own = features_[to_size(f)];
    const fault_record found =
        route_feature(own, f, policy_, keys + own.first_position, slots + own.first_position);
    if (found.kind != fault_kind::none && found.tolerated == 0) {
      first_fault_ = found;
      features_.resize(to_size(f) + 1);
    } else if (counts_faults(policy_) && first_fault_.kind == fault_kind::none) {
      first_fault_ = found;
    }
  }
}

status staged_request::report(const lookup_options& options) const {
  std::ranges::fill(options.fault_counts, 0);
  for (std::size_t f = 0; f < features_.size(); ++f) {
    const request_feature& own = features_[f];
    if (counts_faults(policy_) && !options.fault_counts.empty()) {
      options.fault_counts[f] = own.bad_indices;
    }
    if (!options.counters.empty()) {
      add_atomically(options.counters[f],
                     {own.source.bags, own.end - own.begin, own.bad_indices, own.pruned_indices});
    }
  }
  if (options.first_fault != nullptr) {
    *options.first_fault = first_fault_;
  }
  return first_fault_.to_status();
}

status staged_request::read(const lookup_job& job, std::span<const route> routes, mover& moves) {
  is_deferred_ = false;
  ROWPOOL_TRY(moves.check_not_capturing("reading a request"));
  ROWPOOL_TRY(copy(job, routes, moves));
  make_keys();
  return report(job.options);
}

status staged_request::send_features() {
  const auto there = [&](const index_span& values) {
    return values.empty()
               ? values
               : values.moved_to(memory_.twin() +
                                 (static_cast<const std::byte*>(values.data()) - memory_.host()));
  };
  std::ranges::transform(features_, sent_.host(), [&](request_feature own) {
    own.source.indices = there(own.source.indices);
    own.source.bounds = there(own.source.bounds);
    return own;
  });
  return sent_.upload(*queue_, std::ssize(features_));
}

status staged_request::queue_keys() {
  std::int64_t shares = 0;
  for (request_feature& own : features_) {
    own.first_share = std::exchange(shares, shares + own.source.bags / measure_bags::share + 1);
  }
  ROWPOOL_TRY(send_features());
  const request_keys all = keys();
  ROWPOOL_TRY(run_pass(*queue_, measure_bags{{shares, 0}, all.features}));
  ROWPOOL_TRY(run_pass(
      *queue_,
      route_indices{
          {all.positions}, all.features, policy_, const_cast<std::int64_t*>(all.keys), all.slots}));
  return sent_.download(*queue_, std::ssize(features_));
}

status staged_request::start(const lookup_job& job, std::span<const route> routes, mover& moves,
                             bool is_deferred) {
  ROWPOOL_TRY(moves.check_not_capturing("reading a request"));
  if (!queue_) {
    const auto opened = moves.side_queue().open_queue();
    ROWPOOL_TRY(opened.status());
    queue_ = *opened;
  }
  ROWPOOL_TRY(sent_.reserve(moves.side_queue(), std::ssize(routes)));
  // Each waits for the lookups of the batch that had this memory before.
  if (!is_deferred) {
    ROWPOOL_TRY(read(job, routes, moves));
    ROWPOOL_TRY(moves.order_after_fence(*queue_));
    ROWPOOL_TRY(send_features());
    return memory_.upload(*queue_, indices_offset_);
  }
  is_deferred_ = true;
  ROWPOOL_TRY(moves.caller().check_can_wait("reading an array"));
  ROWPOOL_TRY(moves.order_after_fence(moves.caller()));
  ROWPOOL_TRY(copy(job, routes, moves));
  ROWPOOL_TRY(queue_->order_after(moves.caller()));
  return queue_keys();
}

status staged_request::finish() {
  ROWPOOL_TRY(queue_->wait());
  if (!is_deferred_) {
    return {};
  }
  const std::span found(sent_.host(), features_.size());
  if (std::ranges::any_of(found, [&](const request_feature& own) {
        return own.bad_bags > 0 || own.end - own.first_position > own.source.indices.size() ||
               (own.bad_indices > 0 && wants_fault_);
      })) {
    // The device's keys stay, since they count only if the host finds the fault tolerable.
    ROWPOOL_TRY(memory_.download(*queue_, end_offset_ - bounds_offset_, bounds_offset_));
    ROWPOOL_TRY(queue_->wait());
    make_keys();
    return first_fault_.to_status();
  }
  for (std::size_t f = 0; f < found.size(); ++f) {
    const bag_source on_host = features_[f].source;
    features_[f] = found[f];
    features_[f].source = on_host;
  }
  return {};
}

}  // namespace rowpool::storage::detail
