#pragma once

namespace rowpool::detail::gpu {

/// Saves and loads of pinned and managed memory wait for the devices that are noted here. Until one
/// is, those of host memory make no CUDA call, which would load the driver.
void note_device_in_use(int device);

}  // namespace rowpool::detail::gpu
