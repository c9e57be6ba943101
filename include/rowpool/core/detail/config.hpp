#pragma once

#if defined(__CUDACC__)
#define ROWPOOL_HOST_DEVICE __host__ __device__
// A call that is not inlined would put its arguments and captures in local memory.
#define ROWPOOL_DEVICE __device__ __forceinline__
#else
#define ROWPOOL_HOST_DEVICE
#endif

#if defined(__GNUC__)
#define ROWPOOL_API __attribute__((visibility("default")))
#define ROWPOOL_COLD __attribute__((cold, noinline))
#define ROWPOOL_ALWAYS_INLINE inline __attribute__((always_inline))
#define ROWPOOL_NEVER_INLINE __attribute__((noinline))
#define ROWPOOL_INLINE_LAMBDA __attribute__((always_inline))
#define ROWPOOL_FLATTEN __attribute__((flatten))
#else
#define ROWPOOL_API
#define ROWPOOL_COLD
#define ROWPOOL_ALWAYS_INLINE inline
#define ROWPOOL_NEVER_INLINE
#define ROWPOOL_INLINE_LAMBDA
#define ROWPOOL_FLATTEN
#endif

// Marks a function whose body is in a `.ipp` file. rowpool::cpu compiles those once, and its
// CMake target defines ROWPOOL_HAS_CPU. Without it they are inline, under other symbols, so that a
// program may mix both kinds of file.
#if defined(ROWPOOL_HAS_CPU)
#define ROWPOOL_COMPILED ROWPOOL_API
#elif defined(__GNUC__)
#define ROWPOOL_COMPILED __attribute__((abi_tag("header_only"))) inline
#else
#define ROWPOOL_COMPILED inline
#endif

/// Returns from the enclosing function if `expression`, a status, is an error.
#define ROWPOOL_TRY(expression)                                                \
  do {                                                                         \
    if (::rowpool::status rowpool_tried = (expression); !rowpool_tried.ok()) { \
      return rowpool_tried;                                                    \
    }                                                                          \
  } while (false)

// For a loop that seldom goes round twice, which nvcc would otherwise copy several times.
#if defined(__CUDA_ARCH__)
#define ROWPOOL_ROLLED _Pragma("unroll 1")
#else
#define ROWPOOL_ROLLED
#endif

// nvcc would refuse a loop that the device could call, over a lambda that only the host can.
#if defined(__NVCC__)
#define ROWPOOL_ANY_CALLER _Pragma("nv_exec_check_disable")
#else
#define ROWPOOL_ANY_CALLER
#endif
