enable_language(C)
rowpool_require_catch2()
find_package(Threads REQUIRED)

include(testing.cmake)

add_library(rowpool_test_main STATIC support/main.cpp support/session.cpp)
target_link_libraries(rowpool_test_main PUBLIC Catch2::Catch2)
set_target_properties(rowpool_test_main PROPERTIES UNITY_BUILD OFF)
rowpool_test_target(rowpool_test_main)

add_library(rowpool_test_support STATIC support/tables.cpp support/scenario.cpp)
target_link_libraries(rowpool_test_support PUBLIC rowpool_test_main rowpool::cpu rowpool::io rowpool_reference
                                                  Threads::Threads)
rowpool_test_target(rowpool_test_support)

# rowpool_test(NAME SOURCES... [LINK targets...] [LABELS labels...])
function(rowpool_test name)
  cmake_parse_arguments(test "" "" "LINK;LABELS" ${ARGN})
  if(NOT test_LINK)
    set(test_LINK rowpool_test_support)
  endif()
  add_executable(${name}_test ${test_UNPARSED_ARGUMENTS})
  target_link_libraries(${name}_test PRIVATE ${test_LINK})
  rowpool_test_target(${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES LABELS "cpu;${test_LABELS}" TIMEOUT 1200)
endfunction()

rowpool_test(formats formats/floats_test.cpp formats/quantize_test.cpp formats/table_test.cpp
                     formats/traits_test.cpp)
rowpool_test(lookup ${rowpool_shared_lookup_tests} lookup/vbe_layout_test.cpp lookup/cpu_executor_test.cpp
                    lookup/reference_test.cpp)
rowpool_test(launch_choices cuda/tuning_test.cpp)
rowpool_test(properties lookup/properties_test.cpp)
rowpool_test(training ${rowpool_shared_training_tests})
rowpool_test(cache cache/primitives_test.cpp LABELS storage)
rowpool_test(threads lookup/threads_test.cpp train/threads_test.cpp train/random_model.cpp
                     serving/live_test.cpp serving/engine_threads_test.cpp LABELS threads)
rowpool_test(live_fork serving/fork_test.cpp)
rowpool_test(ops ${rowpool_shared_ops_tests} golden/ops_test.cpp LABELS ops threads)
rowpool_test(ops_large ops/large_test.cpp)
set_tests_properties(ops_large PROPERTIES LABELS "ops;large")
rowpool_test(allocation lookup/allocation_test.cpp LINK rowpool_test_support rowpool::c)
rowpool_test(large lookup/large_test.cpp)
set_tests_properties(large PROPERTIES LABELS large)
rowpool_test(golden golden/golden_test.cpp golden/training_test.cpp)
rowpool_test(io io/safetensors_test.cpp io/tables_test.cpp io/requests_test.cpp io/checkpoints_test.cpp
                io/model_test.cpp io/overwrite_test.cpp)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_executable(io_limits_test io/limits_test.cpp)
  target_link_libraries(io_limits_test PRIVATE rowpool_test_support rowpool::workload)
  rowpool_test_target(io_limits_test)
  foreach(limit lock memory)
    add_test(NAME io_${limit} COMMAND io_limits_test "[${limit}]")
    set_tests_properties(io_${limit} PROPERTIES LABELS cpu SKIP_RETURN_CODE 77)
  endforeach()
endif()
rowpool_test(workload workload/config_test.cpp workload/generator_test.cpp workload/reporter_test.cpp
             LINK rowpool_test_support rowpool::workload nlohmann_json::nlohmann_json LABELS threads)
add_subdirectory(storage)
add_subdirectory(interop)
add_subdirectory(fuzz)
rowpool_test(c_abi c/c_abi_test.c LINK rowpool::c)
rowpool_test(c_training c/training_test.c LINK rowpool::c)
rowpool_test(c_storage c/storage_test.c LINK rowpool::c LABELS storage)
# Clang's C driver would leave out the part of UBSan that the library needs.
set_target_properties(c_abi_test c_training_test c_storage_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF
                      LINKER_LANGUAGE CXX)
rowpool_test(core_alone core/core_alone_test.cpp LINK rowpool::core)
target_compile_options(core_alone_test PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-fno-exceptions>)
rowpool_test(basics core/basics_test.cpp)
rowpool_test(fork core/fork_test.cpp LINK rowpool_test_support rowpool::workload)

add_library(other_flags OBJECT core/other_flags.cpp)
target_link_libraries(other_flags PRIVATE rowpool::core)
rowpool_test_target(other_flags)
target_compile_options(other_flags PRIVATE -O2 -ffp-contract=fast -fmath-errno
                                           $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-mfma>)
rowpool_test(flags core/flags_test.cpp LINK other_flags rowpool::cpu)
set_tests_properties(flags PROPERTIES SKIP_RETURN_CODE 77)

add_executable(bare_runner_test gpu_check/runner.cpp gpu_check/runner_test.cpp)
target_link_libraries(bare_runner_test PRIVATE rowpool::core)
rowpool_test_target(bare_runner_test)
rowpool_output_test(bare_runner "tens, ones := 20 2.*thrown.*2 failures in 11 checks" 1
                    ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:bare_runner_test>)
set_tests_properties(bare_runner PROPERTIES LABELS cpu)

if(TARGET rowpool::cuda)
  add_subdirectory(cuda)
endif()
if(TARGET rowpool::dist)
  add_subdirectory(dist)
endif()
# It starts itself again, which an emulator cannot follow.
if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(stress)
endif()

if(ROWPOOL_BUILD_BENCHMARKS)
  rowpool_test(logs bench/log_reader_test.cpp LINK rowpool_test_support rowpool_logs)
  if(NOT CMAKE_CROSSCOMPILING)
    rowpool_test(bench bench/command_test.cpp bench/workloads_test.cpp bench/store_test.cpp
                       bench/cache_and_ssd_test.cpp bench/timing_test.cpp bench/replay_test.cpp
                 LINK rowpool_test_support nlohmann_json::nlohmann_json)
    target_compile_definitions(bench_test PRIVATE ROWPOOL_BENCH="$<TARGET_FILE:rowpool-bench>")
    add_dependencies(bench_test rowpool-bench)
  endif()
endif()

if(TARGET rowpool-kernels)
  add_test(NAME kernel_benchmarks COMMAND rowpool-kernels --small)
  set_tests_properties(kernel_benchmarks PROPERTIES LABELS cpu)
endif()
if(TARGET rowpool-kernels-cuda)
  rowpool_add_cuda_test(cuda_kernel_benchmarks rowpool-kernels-cuda --small)
endif()

if(TARGET train_clicks)
  rowpool_output_test(example_train_clicks "after 0 samples: 0.[67].*after 15936 samples: 0.(5[0-7]|[0-4])" 0
                      $<TARGET_FILE:train_clicks> - clicks.safetensors)
  set_tests_properties(example_train_clicks PROPERTIES LABELS cpu FIXTURES_SETUP clicks)
  # With FP32 rows, quantization allows no difference but rounding.
  add_test(NAME example_serve_exact COMMAND serve_clicks clicks.safetensors fp32 1)
  add_test(NAME example_serve_clicks COMMAND serve_clicks clicks.safetensors)
  rowpool_output_test(example_token_table "fp32 +0.5 +0.000% +1.00000.*int8 +0.2 +0.[0-9]+%.*int2 +0.1 +[1-9]" 0
                      $<TARGET_FILE:token_table> clicks.safetensors)
  set_tests_properties(example_serve_exact example_serve_clicks example_token_table
                       PROPERTIES LABELS cpu FIXTURES_REQUIRED clicks)
endif()

if(ROWPOOL_BUILD_EXAMPLES)
  rowpool_output_test(example_quickstart "^40 42 44 46 20 21 22 23 \n0 0 0 0 30 31 32 33 \n$" 0
                      $<TARGET_FILE:quickstart>)
  rowpool_output_test(example_merged_vbe "^rank 0: 1 1 10 20 \nrank 1: 2 2 30 \n$" 0 $<TARGET_FILE:merged_vbe>)
  rowpool_output_test(example_tiered_training "step 0: loss 1.00.*step 100: loss 0.00.*5000 users are stored" 0
                      sh -c "rm -rf users.store && \"$0\" && \"$0\"" $<TARGET_FILE:tiered_training>)
  set_tests_properties(example_tiered_training PROPERTIES LABELS "cpu;storage")
  set_tests_properties(example_quickstart example_merged_vbe PROPERTIES LABELS cpu)
endif()

rowpool_output_test(output_tests_heed_the_exit_code right 1
                    ${rowpool_tests_dir}/expect_output.sh right 0 sh -c "echo right && exit 3")
