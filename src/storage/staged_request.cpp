#include <algorithm>

#include <rowpool/backend/detail/pass_shapes.hpp>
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

/// Applies the bounds policy to one feature, as a lookup of a whole table would.
class key_maker {
 public:
  key_maker(const bag_source& source, int feature, const route& to, bounds_policy policy)
      : source_(source), feature_(feature), to_(to), policy_(policy) {}

  /// Returns the first fault.
  fault_record run(std::int64_t* keys, std::int32_t* slots) {
    const fault_record bad_bag = check_bags();
    with_values(source_.indices, [&](const auto* indices) {
      to_.is_hashed ? copy_keys(indices, keys, slots) : make_keys(indices, keys, slots);
    });
    const bool index_first =
        bad_indices > 0 && (bad_bag.kind == fault_kind::none || !is_lenient(policy_));
    return index_first ? index_fault() : bad_bag;
  }

  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t bad_indices = 0;

 private:
  fault_record check_bags() {
    begin = source_.start(0);
    std::int64_t position = begin;
    for (std::int64_t bag = 0; bag < source_.bags; ++bag) {
      const bag_range range = source_.bag(bag, position);
      if (range.clamped) {
        end = position;
        return source_.fault(feature_, bag, range.begin);
      }
      position = range.end;
    }
    end = position;
    return {};
  }

  template <class Index>
  void copy_keys(const Index* indices, std::int64_t* keys, std::int32_t* slots) const {
    for (std::int64_t i = begin; i < end; ++i) {
      keys[i] = source_.indices.value_of(indices[i]);
      slots[i] = to_.rules.is_padding(keys[i]) ? padding_slot : 0;
    }
  }

  template <class Index>
  void make_keys(const Index* indices, std::int64_t* keys, std::int32_t* slots) {
    const route to = to_;
    const index_span given = source_.indices;
    const std::int64_t ids = std::min(to.last_id, int64_max - 1) + 1;
    for (std::int64_t i = begin, last = end; i < last; ++i) {
      const std::int64_t index = given.value_of(indices[i]);
      const std::int64_t id = to.rules.id_among(ids, index);
      if (to.rules.is_padding(index)) {
        keys[i] = padding_slot;
      } else if (id >= 0 && id <= to.last_id) [[likely]] {
        keys[i] = to.first_key + id;
      } else if (id == pruned) {
        keys[i] = pruned;
      } else {
        first_bad_ = bad_indices++ == 0 ? i : first_bad_;
        keys[i] = reads_row_zero(policy_) && to.last_id >= 0 ? to.first_key : pruned;
      }
      slots[i] = static_cast<std::int32_t>(std::min<std::int64_t>(keys[i], 0));
    }
  }

  [[nodiscard]] fault_record index_fault() const {
    std::int64_t bag = 0;
    for (std::int64_t position = source_.bag(0, begin).end; position <= first_bad_;) {
      position = source_.bag(++bag, position).end;
    }
    return {fault_kind::bad_index,
            feature_,
            bag,
            first_bad_,
            source_.indices[first_bad_],
            std::min(to_.last_id, int64_max - 1) + 1,
            is_lenient(policy_) ? 1 : 0};
  }

  const bag_source& source_;
  int feature_;
  const route& to_;
  bounds_policy policy_;
  std::int64_t first_bad_ = 0;
};

}  // namespace

request staged_request::request_of(const std::vector<feature_bags>& parts) const {
  return per_feature_ ? request(parts)
                      : request(bags{parts[0].indices, parts[0].offsets, parts[0].weights});
}

status staged_request::reserve(std::int64_t bytes, mover& moves) {
  if (bytes > capacity_ || !host_) {
    const std::int64_t capacity = bytes + bytes / 4;
    const result<shared_bytes> host = moves.allocate_staging(to_size(capacity));
    ROWPOOL_TRY(host.status());
    const result<shared_bytes> device =
        moves.is_device() ? moves.allocate(to_size(capacity)) : host;
    ROWPOOL_TRY(device.status());
    host_ = *host;
    device_ = *device;
    capacity_ = capacity;
  }
  return {};
}

status staged_request::copy(const lookup_job& job, mover& moves) {
  const bags& all = job.request->all();
  per_feature_ = job.request->per_feature();
  copied_.assign(per_feature_ ? 0 : 1,
                 {.indices = all.indices, .offsets = all.offsets, .weights = all.weights});
  for (int f = 0; per_feature_ && f < job.shape().feature_count(); ++f) {
    copied_.push_back(job.request->feature(f));
  }
  keys_.resize(to_size(extent_of(job).indices));
  std::int64_t used = round_up(std::ssize(keys_) * std::int64_t{sizeof(std::int32_t)}, alignment);
  std::int64_t needed = used;
  for (const feature_bags& each : copied_) {
    needed += bytes_of(each.indices) + bytes_of(each.offsets) + bytes_of(each.lengths) +
              bytes_of(each.weights) + 4 * alignment;
  }
  ROWPOOL_TRY(reserve(needed, moves));

  status outcome;
  // Returns where the device will have it.
  const auto take = [&](auto& array) {
    const std::int64_t start = std::exchange(used, used + round_up(bytes_of(array), alignment));
    outcome = outcome ? moves.fetch(host_.get() + start, array.data(), to_size(bytes_of(array)))
                      : outcome;
    array = moved_to(host_.get() + start, array);
    return moved_to(device_.get() + start, array);
  };
  slots_ = reinterpret_cast<std::int32_t*>(host_.get());
  std::fill_n(slots_, keys_.size(), pruned);
  slotted_.clear();
  const auto* slots = reinterpret_cast<const std::int32_t*>(device_.get());
  for (feature_bags& each : copied_) {
    slotted_.push_back({{slots, each.indices.size()},
                        take(each.offsets),
                        take(each.lengths),
                        each.length,
                        take(each.weights),
                        each.broadcast});
    slots += each.indices.size();
  }
  uploaded_bytes_ = used;
  for (feature_bags& each : copied_) {
    take(each.indices);
  }
  return outcome;
}

status staged_request::read(const lookup_job& job, std::span<const route> routes, mover& moves) {
  ROWPOOL_TRY(moves.check_not_capturing("reading a request"));
  ROWPOOL_TRY(copy(job, moves));
  const request copied = on_host();
  lookup_job own = job;
  own.request = &copied;
  const lookup_options& options = job.options;
  std::ranges::fill(options.fault_counts, 0);
  features_.clear();
  fault_record first;
  std::int64_t first_position = 0;
  for (int f = 0; f < std::ssize(routes) && first.to_status().ok(); ++f) {
    const bag_source source = own.source(f);
    key_maker made(source, f, routes.data()[f], options.bounds);
    const fault_record found = made.run(keys_.data() + first_position, slots_ + first_position);
    const bool counted = counts_faults(options.bounds);
    if (found.tolerated == 0 ? found.kind != fault_kind::none
                             : counted && first.kind == fault_kind::none) {
      first = found;
    }
    if (counted && !options.fault_counts.empty()) {
      options.fault_counts.data()[f] = made.bad_indices;
    }
    const std::int64_t start = first_position + made.begin;
    if (!options.counters.empty()) {
      const bool bad_are_pruned = !reads_row_zero(options.bounds) || routes.data()[f].last_id < 0;
      const std::int64_t absent =
          std::count(slots_ + start, slots_ + first_position + made.end, pruned);
      add_atomically(options.counters.data()[f],
                     {source.bags, made.end - made.begin, made.bad_indices,
                      absent - (bad_are_pruned ? made.bad_indices : 0)});
    }
    features_.push_back({routes.data()[f].cache,
                         {keys_.data() + start, to_size(made.end - made.begin)},
                         slots_ + start});
    first_position += own.sequence_rows(f);
  }
  if (options.first_fault != nullptr) {
    *options.first_fault = first;
  }
  return first.to_status();
}

status staged_request::upload(mover& moves) const {
  return moves.is_device() ? moves.copy(device_.get(), host_.get(), to_size(uploaded_bytes_))
                           : status{};
}

}  // namespace rowpool::storage::detail
