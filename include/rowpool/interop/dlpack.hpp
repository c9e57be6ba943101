#pragma once

// Views between DLPack, from version 0.6 on, and Rowpool. No values are copied. Its header is yours
// to provide. Versioned tensors need that of version 1.

#include <dlpack/dlpack.h>

#include <memory>
#include <type_traits>
#include <utility>

#include <rowpool/interop/detail/dlpack_views.hpp>

namespace rowpool {

/// Views a tensor for an executor on `reader`, for as long as its producer keeps it. Fails unless
/// it has this type and rank, adjacent values along its last axis, and memory on that device;
/// pinned and managed memory serve both kinds. A `const T` makes the view read-only.
template <class T, int Rank>
result<tensor_view<T, Rank>> from_dlpack(const DLTensor& tensor, DLDevice reader = {kDLCPU, 0}) {
  result<tensor_view<T, Rank>> made = detail::view_dlpack<T, Rank>(tensor, reader);
  ROWPOOL_TRY(detail::about(made.status(), "the DLPack tensor"));
  return made;
}

/// Owns a managed tensor, and calls its deleter if it has one. `release()` hands that duty to a
/// consumer.
using dlpack_tensor = std::unique_ptr<DLManagedTensor, detail::dlpack_deleter>;

/// Describes a view whose memory is on `device`. The tensor keeps `owner` until it is deleted.
/// This kind of tensor cannot say that a view is read-only, as that of `to_dlpack_versioned` does.
template <class T, int Rank>
dlpack_tensor to_dlpack(const tensor_view<T, Rank>& values, DLDevice device = {kDLCPU, 0},
                        std::shared_ptr<const void> owner = {}) {
  return detail::manage<DLManagedTensor>(values, device, std::move(owner));
}

#if defined(DLPACK_MAJOR_VERSION)

/// Views a versioned tensor's `dl_tensor`. It also refuses another major version than the header's,
/// and a read-only tensor unless `T` is const. The caller still has to delete a refused tensor.
template <class T, int Rank>
result<tensor_view<T, Rank>> from_dlpack(const DLManagedTensorVersioned& tensor,
                                         DLDevice reader = {kDLCPU, 0}) {
  // With another major version, the flags and the tensor may lie elsewhere.
  if (tensor.version.major != DLPACK_MAJOR_VERSION) {
    return detail::fail(errc::unsupported, "the DLPack tensor: its version is ",
                        tensor.version.major, ".", tensor.version.minor,
                        "; expected major version ", DLPACK_MAJOR_VERSION);
  }
  if (!std::is_const_v<T> && (tensor.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) {
    return detail::invalid("the DLPack tensor: it is read-only; expected a view of const values");
  }
  return from_dlpack<T, Rank>(tensor.dl_tensor, reader);
}

/// Owns a versioned tensor of any version, as `dlpack_tensor` owns the older kind.
using versioned_dlpack_tensor = std::unique_ptr<DLManagedTensorVersioned, detail::dlpack_deleter>;

/// Describes a view whose memory is on `device`, with the version of the DLPack header. The tensor
/// keeps `owner` until it is deleted. A view of const values is marked read-only.
template <class T, int Rank>
versioned_dlpack_tensor to_dlpack_versioned(const tensor_view<T, Rank>& values,
                                            DLDevice device = {kDLCPU, 0},
                                            std::shared_ptr<const void> owner = {}) {
  auto made = detail::manage<DLManagedTensorVersioned>(values, device, std::move(owner));
  made->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  made->flags = std::is_const_v<T> ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return made;
}

#endif

}  // namespace rowpool
