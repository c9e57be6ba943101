#include "src/cuda/listing.hpp"

#include <algorithm>
#include <cstdint>

#include "src/cuda/kernels.hpp"

namespace rowpool::detail::gpu {
namespace {

/// A replayed graph with other VBE sizes may use all the lengths that there are.
std::int64_t starts_of(const lookup_job& job, const bag_source& source) {
  const std::int64_t bags = job.vbe != nullptr ? source.bounds.size() : source.bags;
  return source.form == bag_form::lengths ? bags + 1 : 0;
}

/// Packs the features of a per-feature request in turn.
class feature_packer {
 public:
  explicit feature_packer(const lookup_job& job) : job_(job) {}

  packed_feature pack(int feature) {
    const bag_source source = job_.source(feature);
    packed_feature made{source.indices.data(),
                        source.weights,
                        {source.bounds.data()},
                        source.indices.size(),
                        source.bags,
                        next_place_,
                        next_start_,
                        source.form,
                        packed_type_of(source.indices),
                        packed_type_of(source.bounds)};
    if (source.form == bag_form::fixed) {
      made.length = source.length;
    }
    if (job_.vbe != nullptr) {
      // Bags of length 0 need no buffer, however many there are.
      made.bags = job_.request->feature(feature).length == 0 ? int64_max : room_of(source);
    }
    next_place_ += job_.sequence_rows(feature);
    next_start_ += starts_of(job_, source);
    return made;
  }

 private:
  const lookup_job& job_;
  std::int64_t next_place_ = 0;
  std::int64_t next_start_ = 0;
};

template <int Capacity>
status list_each(const lookup_job& job, const device_listing& listing, cudaStream_t stream) {
  const void* kernel = listing_kernel(Capacity);
  const int features = job.shape().feature_count();
  feature_packer packer(job);
  packed_features<Capacity> packed{};
  for (int first = 0; first < features; first += Capacity) {
    const int count = std::min(Capacity, features - first);
    for (int i = 0; i < count; ++i) {
      packed.at[i] = packer.pack(first + i);
    }
    ROWPOOL_TRY(launch(kernel, dim3(static_cast<unsigned>(count)), listing_threads, stream, listing,
                       first, packed));
  }
  return {};
}

status list(const lookup_job& job, const device_listing& listing, cudaStream_t stream) {
  const int features = job.shape().feature_count();
  if (!listing.per_feature) {
    return launch(listing_kernel(few_features), dim3(static_cast<unsigned>(features)),
                  listing_threads, stream, listing, 0, packed_features<few_features>{});
  }
  if (features <= few_features || listing_kernel(many_features) == nullptr) {
    return list_each<few_features>(job, listing, stream);
  }
  return features <= more_features ? list_each<more_features>(job, listing, stream)
                                   : list_each<many_features>(job, listing, stream);
}

result<device_request> describe_request(const lookup_job& job, const listing_size& size,
                                        workspace& scratch, cudaStream_t stream) {
  device_request made{
      {}, nullptr, job.shape().feature_count(), static_cast<std::int32_t>(job.blocks())};
  if (!job.request->per_feature()) {
    const bags& all = job.request->all();
    const bool weighted = job.kind == lookup_kind::pooled && !all.weights.empty();
    made.all = {all.indices,
                weighted ? all.weights.data() : nullptr,
                bag_form::offsets,
                all.offsets,
                0,
                job.vbe != nullptr ? extent_of(job).most_bags : job.batch};
  }
  if (size.shares == 0) {
    return made;
  }
  const auto& plan = static_cast<const prepared_plan&>(*job.plan);
  const device_listing listing{job.kind,
                               job.request->per_feature(),
                               job.batch,
                               made.all,
                               job.vbe != nullptr ? *job.vbe : vbe_part(),
                               plan.features_on_device(),
                               job.out.data,
                               job.out.columns,
                               job.out.element_bytes,
                               scratch.allocate<feature_share>(size.shares),
                               scratch.allocate<output_block>(size.blocks),
                               scratch.allocate<std::int64_t>(size.starts),
                               job.options.first_fault};
  ROWPOOL_TRY(list(job, listing, stream));
  made.listed = listing.shares;
  return made;
}

template <class Array>
const void* first_of(const Array& array) {
  return array.empty() ? nullptr : array.data();
}

status check_reach(const reach& memory, const feature_bags& given) {
  ROWPOOL_TRY(memory.check_reach("indices", first_of(given.indices)));
  ROWPOOL_TRY(memory.check_reach("offsets", first_of(given.offsets)));
  ROWPOOL_TRY(memory.check_reach("lengths", first_of(given.lengths)));
  return memory.check_reach("weights", first_of(given.weights));
}

}  // namespace

status check_reach(const reach& memory, const lookup_job& job) {
  const lookup_options& options = job.options;
  ROWPOOL_TRY(
      memory.check_reach("out", job.out.rows > 0 && job.out.columns > 0 ? job.out.data : nullptr));
  ROWPOOL_TRY(memory.check_registered("first_fault", options.first_fault));
  ROWPOOL_TRY(memory.check_registered("fault_counts", first_of(options.fault_counts)));
  ROWPOOL_TRY(memory.check_reach("counters", first_of(options.counters)));
  ROWPOOL_TRY(memory.check_registered("workspace", first_of(options.workspace)));
  if (job.vbe != nullptr) {
    // The host has read it, so it is not a graph's own memory, even during a capture.
    const reach outside_capture{memory.device, nullptr};
    ROWPOOL_TRY(outside_capture.check_reach("the VBE layout's storage", job.vbe->storage()));
  }
  if (!job.request->per_feature()) {
    const bags& all = job.request->all();
    return check_reach(memory,
                       {.indices = all.indices, .offsets = all.offsets, .weights = all.weights});
  }
  // There may be hundreds of these, so a caller who asks to be trusted is.
  for (int f = 0; f < job.shape().feature_count() && options.bounds != bounds_policy::none; ++f) {
    if (const status found = check_reach(memory, job.request->feature(f)); !found) {
      return about(found, job.shape().feature_label(f));
    }
  }
  return {};
}

listing_size listing_of(const lookup_job& job) {
  const int features = job.shape().feature_count();
  listing_size size;
  for (int f = 0; f < features && job.request->per_feature(); ++f) {
    size.starts += starts_of(job, job.source(f));
  }
  if (job.request->per_feature() || job.vbe != nullptr) {
    size.shares = features;
    size.blocks =
        job.vbe != nullptr && job.kind == lookup_kind::pooled ? features * job.vbe->ranks() : 0;
  }
  return size;
}

result<device_lookup> describe_lookup(const lookup_job& job, const listing_size& size,
                                      workspace& scratch, cudaStream_t stream) {
  const auto request = describe_request(job, size, scratch, stream);
  ROWPOOL_TRY(request.status());
  const lookup_options& options = job.options;
  return device_lookup{
      .features = static_cast<const prepared_plan&>(*job.plan).features_on_device(),
      .request = *request,
      .warps = 0,
      .bag_work = 0,
      .out = {job.out.data, job.out.row_stride_bytes(), job.out.rows,
              row_bytes(job.out.layout, job.shape().widest),
              static_cast<std::int32_t>(job.out.element_bytes), job.out.layout},
      .faults = {options.first_fault,
                 options.fault_counts.empty() ? nullptr : options.fault_counts.data(),
                 options.bounds},
      .queue = {}};
}

status check_sequence(const prepared_plan& plan, const device_lookup& call, std::int64_t most_bags,
                      cudaStream_t stream) {
  if (call.faults.first == nullptr || most_bags == 0) {
    return {};
  }
  const feature_grid grid =
      feature_grid_for(plan.state.traits, call.request.features, most_bags, block_threads);
  return launch(sequence_check_kernel(), dimensions_of(grid), block_threads, stream, call);
}

}  // namespace rowpool::detail::gpu
