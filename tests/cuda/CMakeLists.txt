# The CUDA tests: those that every back end shares, and its own. Most need only
# `rowpool_test_main` and `rowpool_reference`, so that they build where nothing else does.

find_package(Threads REQUIRED)

add_library(rowpool_needs_device OBJECT skip_without_device.cpp)
target_link_libraries(rowpool_needs_device PUBLIC ${rowpool_cuda_runtime} INTERFACE $<TARGET_OBJECTS:rowpool_needs_device>)
rowpool_test_target(rowpool_needs_device)

# Where rowpool::cpu is built, it saves each program from compiling the host's kernels.
add_library(rowpool_cuda_test_support STATIC)
rowpool_test_sources(rowpool_cuda_test_support support/tables.cpp support/scenario.cpp support/mirror.cpp
                                               train/random_model.cpp)
target_link_libraries(rowpool_cuda_test_support PUBLIC rowpool::cuda $<TARGET_NAME_IF_EXISTS:rowpool::cpu>
                      rowpool_needs_device rowpool_test_main rowpool_reference rowpool_harness Threads::Threads)
target_compile_definitions(rowpool_cuda_test_support PUBLIC ROWPOOL_TEST_CUDA)
rowpool_test_support_target(rowpool_cuda_test_support)

rowpool_test_program(cuda_shared_test rowpool_cuda_test_support)
rowpool_cuda_target(cuda_shared_test)
rowpool_test(cuda_lookup cuda_shared_test ${rowpool_shared_lookup_tests} LABELS cuda)
rowpool_test(cuda_properties cuda_shared_test lookup/properties_test.cpp LABELS cuda)
rowpool_test(cuda_quantize cuda_shared_test tables/quantize_test.cpp tables/search_test.cpp formats/blocks_test.cpp
             LABELS cuda)
rowpool_test(cuda_serving cuda_shared_test cuda/serving_test.cpp lookup/live_test.cpp lookup/live_keys_test.cpp
                                           lookup/position_weights_test.cpp LABELS cuda)
rowpool_test(cuda_training cuda_shared_test ${rowpool_shared_training_tests} train/own_optimizer.cu
                                            cuda/training_test.cpp cuda/gradient_sums_test.cpp LABELS cuda)
rowpool_test(cuda_cache cuda_shared_test cache/primitives_test.cpp LABELS cuda storage)
rowpool_test(cuda_ops cuda_shared_test ${rowpool_shared_ops_tests} LABELS cuda ops)
rowpool_test(cuda_ops_calls cuda_shared_test cuda/ops_test.cpp LABELS cuda ops)
# A simulator takes its devices from the environment. On hardware, these use the devices that there are.
foreach(peer_access 0 1)
  rowpool_run_test(cuda_ops_peer_${peer_access} cuda_shared_test "cuda;ops" --filenames-as-tags "[#ops_test]")
  set_tests_properties(cuda_ops_peer_${peer_access} PROPERTIES ENVIRONMENT "PTXSIM_DEVICES=3;PTXSIM_PEER=${peer_access}")
endforeach()

rowpool_test_program(cuda_calls_test rowpool_cuda_test_support)
rowpool_cuda_target(cuda_calls_test)
rowpool_test(cuda_calls cuda_calls_test cuda/graph_test.cpp cuda/memory_test.cpp cuda/warp_bag_test.cpp
                                        cuda/warp_bag_kernel.cu LABELS cuda)
rowpool_test(cuda_faults cuda_calls_test cuda/faults_test.cpp LABELS cuda)
rowpool_test(cuda_same_bits cuda_calls_test cuda/same_bits_test.cpp cuda/same_updates_test.cpp LABELS cuda)
rowpool_test(cuda_lean cuda_calls_test cuda/lean_test.cpp LABELS cuda)
rowpool_test(cuda_launches cuda_calls_test cuda/launches_test.cpp LABELS cuda)
rowpool_test(cuda_large cuda_calls_test cuda/large_test.cpp LABELS cuda large)
set_tests_properties(cuda_large PROPERTIES RUN_SERIAL ON)

if(TARGET rowpool::storage)
  target_link_libraries(cuda_shared_test PRIVATE rowpool::io)
  rowpool_test(cuda_golden cuda_shared_test lookup/golden_lookup_test.cpp train/golden_training_test.cpp
                                            ops/golden_ops_test.cpp io/checkpoints_test.cpp cuda/model_test.cpp
                                            formats/golden_blocks_test.cpp LABELS cuda)

  target_link_libraries(cuda_calls_test PRIVATE rowpool::storage rowpool::workload rowpool::io)
  rowpool_test(cuda_reporter cuda_calls_test cuda/reporter_test.cpp LABELS cuda)
  rowpool_test(cuda_tiered cuda_calls_test storage/tiered_test.cpp storage/cached_test.cpp LABELS cuda storage)
  rowpool_test(cuda_hashed cuda_calls_test train/hashed_table_test.cpp storage/hashed_tiers_test.cpp LABELS cuda storage)
  rowpool_test(cuda_streams cuda_calls_test cuda/streams_test.cpp cuda/captures_test.cpp cuda/files_test.cpp
               LABELS cuda storage)
endif()

if(TARGET rowpool-bench AND NOT CMAKE_CROSSCOMPILING)
  rowpool_test(cuda_bench cuda_calls_test bench/workloads_test.cpp bench/store_test.cpp bench/timing_test.cpp LABELS cuda)
  target_link_libraries(cuda_calls_test PRIVATE nlohmann_json::nlohmann_json)
  target_compile_definitions(cuda_calls_test PRIVATE ROWPOOL_BENCH="$<TARGET_FILE:rowpool-bench>")
  add_dependencies(cuda_calls_test rowpool-bench)
endif()

if(TARGET rowpool::nccl)
  rowpool_lone_test(cuda_nccl cuda/nccl_test.cpp LINK rowpool_cuda_test_support rowpool::nccl LABELS cuda dist)
  set_tests_properties(cuda_nccl PROPERTIES TIMEOUT 120)
  if(ROWPOOL_CUDA_TEST_LAUNCHER)
    # NCCL has a CUDA runtime of its own, which no launcher can stand in for.
    set_tests_properties(cuda_nccl PROPERTIES DISABLED ON)
  endif()
endif()

# The linker can redirect only the calls of a static library.
if(TARGET rowpool::storage AND NOT BUILD_SHARED_LIBS)
  rowpool_lone_test(cuda_runtime_calls cuda/runtime_calls_test.cpp
                    LINK rowpool_cuda_test_support rowpool::storage rowpool::workload rowpool::io LABELS cuda)
  foreach(call GetDevice SetDevice Free FreeHost EventDestroy StreamDestroy StreamSynchronize StreamIsCapturing
               ThreadExchangeStreamCaptureMode DriverGetVersion MemcpyAsync MemcpyPeerAsync)
    target_link_options(cuda_runtime_calls_test PRIVATE LINKER:--wrap=cuda${call})
  endforeach()
  set_tests_properties(cuda_runtime_calls PROPERTIES ENVIRONMENT PTXSIM_DEVICES=2)
endif()

if(TARGET rowpool::c_cuda)
  rowpool_lone_test(cuda_c_abi c/cuda_test.c LINK rowpool::c_cuda rowpool_needs_device LABELS cuda)
endif()

# rowpool_cuda_output_test(NAME PATTERN TARGET)
function(rowpool_cuda_output_test name pattern target)
  rowpool_cuda_launcher(launcher)
  rowpool_output_test(${name} "${pattern}" 0 ${launcher} $<TARGET_FILE:${target}>)
  set_tests_properties(${name} PROPERTIES LABELS cuda SKIP_REGULAR_EXPRESSION "no NVIDIA driver|no CUDA device")
endfunction()

if(TARGET cuda_lookup)
  rowpool_cuda_output_test(example_cuda_lookup
    "40 42 44 46 \n20 22 24 26 \nfeature 0, bag 0, position 1: index 9 is out of range" cuda_lookup)
  rowpool_cuda_output_test(example_fused_scores "bag 0: 86\nbag 1: 0\nbag 2: 63\n" fused_scores)
endif()

find_path(ROWPOOL_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(TARGET cuda_lookup AND ROWPOOL_NVTX_INCLUDE_DIR)
  add_library(nvtx_printer MODULE nvtx_printer.cpp)
  target_include_directories(nvtx_printer SYSTEM PRIVATE ${ROWPOOL_NVTX_INCLUDE_DIR})
  rowpool_test_target(nvtx_printer)
  rowpool_cuda_output_test(cuda_nvtx "<pooled_lookup >" cuda_lookup)
  set_tests_properties(cuda_nvtx PROPERTIES ENVIRONMENT NVTX_INJECTION64_PATH=$<TARGET_FILE:nvtx_printer>)
endif()
