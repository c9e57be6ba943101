# The CUDA tests: those that every back end shares, and its own. Most need only
# `rowpool_test_main` and `rowpool_reference`, so that they build where nothing else does.

find_package(Threads REQUIRED)
set(tests ${CMAKE_CURRENT_SOURCE_DIR}/..)
add_library(rowpool_cuda_test_support OBJECT ${tests}/support/tables.cpp ${tests}/support/scenario.cpp
                                             ${tests}/support/mirror.cpp skip_without_device.cpp)
target_link_libraries(rowpool_cuda_test_support PUBLIC rowpool::cuda rowpool_test_main rowpool_reference
                                                       Threads::Threads)
target_compile_definitions(rowpool_cuda_test_support PUBLIC ROWPOOL_TEST_CUDA)
rowpool_test_target(rowpool_cuda_test_support)

function(rowpool_cuda_test name)
  add_executable(cuda_${name}_test ${ARGN})
  target_link_libraries(cuda_${name}_test PRIVATE rowpool_cuda_test_support)
  rowpool_test_target(cuda_${name}_test)
  rowpool_cuda_target(cuda_${name}_test)
  rowpool_add_cuda_test(cuda_${name} cuda_${name}_test)
endfunction()

rowpool_cuda_test(lookup ${rowpool_shared_lookup_tests})
rowpool_cuda_test(properties ${tests}/lookup/properties_test.cpp)
rowpool_cuda_test(quantize ${tests}/formats/quantize_test.cpp)
rowpool_cuda_test(calls graph_test.cpp memory_test.cpp warp_bag_test.cpp warp_bag_kernel.cu)
rowpool_cuda_test(serving serving_test.cpp ${tests}/serving/live_test.cpp)
rowpool_cuda_test(faults faults_test.cpp)
rowpool_cuda_test(same_bits same_bits_test.cpp)
rowpool_cuda_test(training ${rowpool_shared_training_tests} ${tests}/train/own_optimizer.cu training_test.cpp)
rowpool_cuda_test(cache ${tests}/cache/primitives_test.cpp)
rowpool_cuda_test(ops ${rowpool_shared_ops_tests})
rowpool_cuda_test(ops_calls ops_test.cpp)
# A simulator takes its devices from the environment. On hardware, these use the devices that there are.
foreach(peer_access 0 1)
  rowpool_add_cuda_test(cuda_ops_peer_${peer_access} cuda_ops_calls_test)
  set_tests_properties(cuda_ops_peer_${peer_access} PROPERTIES LABELS "cuda;ops"
                       ENVIRONMENT "PTXSIM_DEVICES=3;PTXSIM_PEER=${peer_access}")
endforeach()
set_tests_properties(cuda_ops cuda_ops_calls PROPERTIES LABELS "cuda;ops")
set_tests_properties(cuda_cache PROPERTIES LABELS "cuda;storage")
rowpool_cuda_test(large large_test.cpp)
set_tests_properties(cuda_large PROPERTIES LABELS "cuda;large" RUN_SERIAL ON)

if(TARGET rowpool::nccl)
  rowpool_cuda_test(nccl nccl_test.cpp)
  target_link_libraries(cuda_nccl_test PRIVATE rowpool::nccl)
  set_tests_properties(cuda_nccl PROPERTIES LABELS "cuda;dist" TIMEOUT 120)
  if(ROWPOOL_CUDA_TEST_LAUNCHER)
    # NCCL has a CUDA runtime of its own, which no launcher can stand in for.
    set_tests_properties(cuda_nccl PROPERTIES DISABLED ON)
  endif()
endif()

if(TARGET rowpool::io)
  rowpool_cuda_test(golden ${tests}/golden/golden_test.cpp ${tests}/golden/training_test.cpp
                           ${tests}/golden/ops_test.cpp ${tests}/io/checkpoints_test.cpp model_test.cpp)
  target_link_libraries(cuda_golden_test PRIVATE rowpool::io)
endif()

if(TARGET rowpool::storage)
  rowpool_cuda_test(reporter reporter_test.cpp)
  target_link_libraries(cuda_reporter_test PRIVATE rowpool::workload)
  rowpool_cuda_test(tiered ${tests}/storage/tiered_test.cpp)
  target_link_libraries(cuda_tiered_test PRIVATE rowpool::storage)
  rowpool_cuda_test(streams streams_test.cpp captures_test.cpp files_test.cpp)
  target_link_libraries(cuda_streams_test PRIVATE rowpool::storage rowpool::io)
  set_tests_properties(cuda_tiered cuda_streams PROPERTIES LABELS "cuda;storage")
endif()

# The linker can redirect only the calls of a static library.
if(TARGET rowpool::storage AND NOT BUILD_SHARED_LIBS)
  rowpool_cuda_test(runtime_calls runtime_calls_test.cpp)
  target_link_libraries(cuda_runtime_calls_test PRIVATE rowpool::storage rowpool::workload rowpool::io)
  foreach(call GetDevice SetDevice Free FreeHost EventDestroy StreamDestroy StreamSynchronize StreamIsCapturing
               ThreadExchangeStreamCaptureMode DriverGetVersion MemcpyAsync MemcpyPeerAsync)
    target_link_options(cuda_runtime_calls_test PRIVATE LINKER:--wrap=cuda${call})
  endforeach()
  set_tests_properties(cuda_runtime_calls PROPERTIES ENVIRONMENT PTXSIM_DEVICES=2)
endif()

if(TARGET rowpool-bench AND NOT CMAKE_CROSSCOMPILING)
  rowpool_cuda_test(bench ${tests}/bench/workloads_test.cpp ${tests}/bench/store_test.cpp
                          ${tests}/bench/timing_test.cpp)
  target_link_libraries(cuda_bench_test PRIVATE rowpool::io nlohmann_json::nlohmann_json)
  target_compile_definitions(cuda_bench_test PRIVATE ROWPOOL_BENCH="$<TARGET_FILE:rowpool-bench>")
  add_dependencies(cuda_bench_test rowpool-bench)
endif()

if(TARGET rowpool::c_cuda)
  add_executable(cuda_c_abi_test ${tests}/c/cuda_test.c skip_without_device.cpp)
  target_link_libraries(cuda_c_abi_test PRIVATE rowpool::c_cuda ${rowpool_cuda_runtime})
  rowpool_test_target(cuda_c_abi_test)
  rowpool_add_cuda_test(cuda_c_abi cuda_c_abi_test)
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
