enable_language(C)
rowpool_require_catch2()
rowpool_require_json()
find_package(Threads REQUIRED)

include(testing.cmake)

add_library(rowpool_test_main STATIC support/main.cpp support/session.cpp)
target_link_libraries(rowpool_test_main PUBLIC Catch2::Catch2)
rowpool_test_target(rowpool_test_main)
set_target_properties(rowpool_test_main PROPERTIES UNITY_BUILD OFF)

add_library(rowpool_test_support STATIC support/tables.cpp support/scenario.cpp train/random_model.cpp)
target_link_libraries(rowpool_test_support PUBLIC rowpool_test_main rowpool::cpu rowpool::io rowpool_reference
                                                  rowpool_harness Threads::Threads)
rowpool_test_support_target(rowpool_test_support)

# The stores that this build has.
add_library(rowpool_test_stores INTERFACE)
target_link_libraries(rowpool_test_stores INTERFACE rowpool::storage rowpool::io)
if(TARGET rowpool::rocksdb)
  target_link_libraries(rowpool_test_stores INTERFACE rowpool::rocksdb)
  target_compile_definitions(rowpool_test_stores INTERFACE ROWPOOL_TEST_ROCKSDB)
endif()

# What depends on the instruction set, and so also runs on emulated processors.
rowpool_test_program(lookup_test rowpool_test_support)
rowpool_test(basics lookup_test core/basics_test.cpp LABELS cpu)
rowpool_test(formats lookup_test formats/floats_test.cpp formats/traits_test.cpp tables/quantize_test.cpp
                                 tables/table_test.cpp formats/blocks_test.cpp tables/search_test.cpp LABELS cpu)
rowpool_test(launch_choices lookup_test kernels/tuning_test.cpp LABELS cpu)
rowpool_test(lookup lookup_test ${rowpool_shared_lookup_tests} lookup/vbe_layout_test.cpp lookup/reference_test.cpp
                                lookup/position_weights_test.cpp backend/cpu_executor_test.cpp LABELS cpu)
rowpool_test(properties lookup_test lookup/properties_test.cpp LABELS cpu)
rowpool_test(host_paths lookup_test lookup/host_paths_test.cpp lookup/tune_test.cpp LABELS cpu)
rowpool_test(large lookup_test lookup/large_test.cpp LABELS large)
rowpool_test(training lookup_test ${rowpool_shared_training_tests} LABELS cpu)
rowpool_test(golden lookup_test lookup/golden_lookup_test.cpp train/golden_training_test.cpp
                                formats/golden_blocks_test.cpp LABELS cpu)

# All that ThreadSanitizer runs.
rowpool_test_program(threads_test rowpool_test_support rowpool::storage rowpool::workload nlohmann_json::nlohmann_json)
rowpool_test(threads threads_test lookup/threads_test.cpp train/threads_test.cpp lookup/live_test.cpp
                                  lookup/live_keys_test.cpp lookup/engine_threads_test.cpp LABELS cpu threads)
rowpool_test(ops threads_test ${rowpool_shared_ops_tests} ops/golden_ops_test.cpp LABELS cpu ops threads)
rowpool_test(ops_large threads_test ops/large_ops_test.cpp LABELS ops large)
rowpool_test(cache threads_test cache/primitives_test.cpp LABELS cpu storage threads)
rowpool_test(storage_threads threads_test storage/store_threads_test.cpp LABELS cpu storage threads)
rowpool_test(workload threads_test workload/config_test.cpp workload/generator_test.cpp workload/reporter_test.cpp
             LABELS cpu threads)

rowpool_test_program(storage_test rowpool_test_support rowpool_test_stores rowpool::workload)
rowpool_test(stores storage_test storage/conformance_test.cpp storage/file_store_test.cpp storage/snapshot_test.cpp
                                 storage/commits_test.cpp storage/publish_test.cpp storage/refresh_test.cpp
                                 storage/in_place_test.cpp LABELS cpu storage)
rowpool_test(hashed storage_test train/hashed_table_test.cpp storage/hashed_tiers_test.cpp LABELS cpu storage)
rowpool_test(deltas storage_test storage/deltas_test.cpp storage/journal_test.cpp LABELS cpu storage)
rowpool_test(folders storage_test storage/folders_test.cpp LABELS cpu storage)
rowpool_test(tiered storage_test storage/tiered_test.cpp storage/changes_test.cpp storage/cached_test.cpp
             LABELS cpu storage)
rowpool_test(crashes storage_test storage/crash_test.cpp LABELS cpu storage)
rowpool_test(storage_memory storage_test storage/memory_test.cpp LABELS storage large)
rowpool_test(fork storage_test core/fork_test.cpp LABELS cpu)
rowpool_test(live_fork storage_test lookup/live_fork_test.cpp LABELS cpu)
if(TARGET rowpool::rocksdb)
  rowpool_test(rocksdb storage_test storage/rocksdb_test.cpp storage/rocksdb_crash_test.cpp LABELS cpu storage)
  rowpool_lone_test(rocksdb_exit storage/rocksdb_exit_test.cpp LINK rowpool::rocksdb LABELS cpu storage)
endif()

# Files, other libraries' types, and rowpool-bench.
rowpool_test_program(io_test rowpool_test_support rowpool::workload nlohmann_json::nlohmann_json)
rowpool_test(io io_test io/safetensors_test.cpp io/tables_test.cpp io/requests_test.cpp io/checkpoints_test.cpp
                        io/model_test.cpp io/overwrite_test.cpp io/published_files_test.cpp LABELS cpu)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  rowpool_test_sources(io_test io/limits_test.cpp)
  rowpool_run_test(io_lock io_test cpu [lock])
  rowpool_run_test(io_memory io_test cpu [memory])
endif()

set(adapters interop/span_test.cpp)
find_package(Eigen3 3.4 QUIET CONFIG)
if(Eigen3_FOUND)
  list(APPEND adapters interop/eigen_test.cpp)
  target_link_libraries(io_test PRIVATE Eigen3::Eigen)
else()
  message(STATUS "Rowpool: not testing the Eigen adapter: Eigen 3.4 is not installed")
endif()
find_path(ROWPOOL_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(ROWPOOL_DLPACK_INCLUDE_DIR)
  list(APPEND adapters interop/dlpack_test.cpp)
  target_include_directories(io_test SYSTEM PRIVATE ${ROWPOOL_DLPACK_INCLUDE_DIR})
else()
  message(STATUS "Rowpool: not testing the DLPack adapter: dlpack.h is not installed")
endif()
rowpool_test(interop io_test ${adapters} LABELS cpu)

if(TARGET rowpool_logs)
  rowpool_test(logs io_test bench/log_reader_test.cpp LABELS cpu)
  target_link_libraries(io_test PRIVATE rowpool_logs)
endif()
if(TARGET rowpool-bench AND NOT CMAKE_CROSSCOMPILING)
  rowpool_test(bench io_test bench/command_test.cpp bench/workloads_test.cpp bench/store_test.cpp
                             bench/cache_and_ssd_test.cpp bench/timing_test.cpp bench/replay_test.cpp
                             bench/models_test.cpp LABELS cpu)
  target_compile_definitions(io_test PRIVATE ROWPOOL_BENCH="$<TARGET_FILE:rowpool-bench>")
  add_dependencies(io_test rowpool-bench)
endif()

rowpool_lone_test(allocation lookup/allocation_test.cpp LINK rowpool_test_support rowpool::c LABELS cpu)

# rowpool_c_test(NAME SOURCE LABELS...)
function(rowpool_c_test name source)
  rowpool_lone_test(${name} ${source} LINK rowpool::c LABELS cpu ${ARGN})
  # Clang's C driver would leave out the part of UBSan that the library needs.
  set_target_properties(${name}_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX)
endfunction()

rowpool_c_test(c_abi c/c_abi_test.c)
rowpool_c_test(c_training c/training_test.c)
rowpool_c_test(c_storage c/storage_test.c storage)
rowpool_c_test(c_serving c/serving_test.c)
rowpool_c_test(c_operators c/operators_test.c ops)
rowpool_c_test(c_cache c/cache_test.c)
# The first release's tests, built against its own headers and run on today's library.
foreach(part c_abi training storage)
  rowpool_c_test(first_release_${part} c/first_release/${part}_test.c)
  target_include_directories(first_release_${part}_test BEFORE PRIVATE c/first_release)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/first_release)
  set_tests_properties(first_release_${part} PROPERTIES WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/first_release)
endforeach()

rowpool_lone_test(core_alone core/core_alone_test.cpp LINK rowpool::core LABELS cpu)
target_compile_options(core_alone_test PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-fno-exceptions>)

add_library(other_flags OBJECT core/other_flags.cpp)
target_link_libraries(other_flags PRIVATE rowpool::core)
rowpool_own_target(other_flags)
target_compile_options(other_flags PRIVATE -O2 -ffp-contract=fast -fmath-errno
                                           $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-mfma>)
rowpool_lone_test(flags core/flags_test.cpp LINK other_flags rowpool::cpu LABELS cpu)

add_executable(bare_runner_test gpu_check/runner.cpp gpu_check/runner_test.cpp)
target_link_libraries(bare_runner_test PRIVATE rowpool::core)
rowpool_test_target(bare_runner_test)
set(bare_runner ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:bare_runner_test>)
rowpool_output_test(bare_runner "tens, ones := 20 2.*thrown.*2 failures in 11 checks" 1 ${bare_runner})
rowpool_output_test(bare_runner_by_file "2 failures in 11 checks" 1 ${bare_runner} --filenames-as-tags "[#runner_test]")
rowpool_output_test(bare_runner_by_other_file "in 0 checks" 1 ${bare_runner} --filenames-as-tags "[#other_test]")
set_tests_properties(bare_runner bare_runner_by_file bare_runner_by_other_file PROPERTIES LABELS cpu)

add_subdirectory(fuzz)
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

if(TARGET rowpool-kernels)
  rowpool_run_test(kernel_benchmarks rowpool-kernels cpu --small)
endif()
if(TARGET rowpool-kernels-cuda)
  rowpool_run_test(cuda_kernel_benchmarks rowpool-kernels-cuda cuda --small)
endif()

if(TARGET train_clicks)
  rowpool_output_test(example_train_clicks "after 0 samples: 0.[67].*after 15936 samples: 0.(5[0-7]|[0-4])" 0
                      $<TARGET_FILE:train_clicks> - clicks.safetensors)
  set_tests_properties(example_train_clicks PROPERTIES LABELS cpu FIXTURES_SETUP clicks)
  rowpool_output_test(example_serve_clicks "empty model: served loss 0.6931.*delta 8.*loss 0.(5[0-7]|[0-4]).*the same loss" 0
                      $<TARGET_FILE:serve_clicks>)
  set_tests_properties(example_serve_clicks PROPERTIES LABELS cpu)
  rowpool_output_test(example_token_table "fp32 +0.5 +0.000% +1.00000.*int8 +0.2 +0.[0-9]+%.*int2 +0.1 +[1-9]" 0
                      $<TARGET_FILE:token_table> clicks.safetensors)
  set_tests_properties(example_token_table PROPERTIES LABELS cpu FIXTURES_REQUIRED clicks)
endif()

if(ROWPOOL_BUILD_EXAMPLES)
  rowpool_output_test(example_quickstart "^40 42 44 46 20 21 22 23 \n0 0 0 0 30 31 32 33 \n$" 0
                      $<TARGET_FILE:quickstart>)
  rowpool_output_test(example_merged_vbe "^rank 0: 1 1 10 20 \nrank 1: 2 2 30 \n$" 0 $<TARGET_FILE:merged_vbe>)
  rowpool_output_test(example_tiered_training "step 0: loss 1.00.*step 100: loss 0.00.*5000 users are stored" 0
                      sh -c "rm -rf users.store && \"$0\" && \"$0\"" $<TARGET_FILE:tiered_training>)
  set_tests_properties(example_tiered_training PROPERTIES LABELS "cpu;storage")
  rowpool_output_test(example_next_item "popularity .* for [0-9][.].*fp32 .* for [6-9][0-9][.].*q4_0 .* for [6-9][0-9][.]" 0
                      $<TARGET_FILE:next_item>)
  rowpool_output_test(example_token_table_gguf "q8_0, as it is +0.0 +0.000%.*iq4_nl +0.0 +[1-9]" 0
                      $<TARGET_FILE:token_table> ${rowpool_tests_dir}/golden/blocks.gguf q8_0.encoded)
  rowpool_output_test(example_server_loop "at first: 0 of 2 .*after delta 3: 2 of 2 .*best item is 7002.*[1-9][0-9]* ids served" 0
                      $<TARGET_FILE:server_loop>)
  set_tests_properties(example_server_loop example_next_item example_token_table_gguf example_quickstart example_merged_vbe PROPERTIES LABELS cpu)
endif()

rowpool_output_test(output_tests_heed_the_exit_code right 1
                    ${rowpool_tests_dir}/expect_output.sh right 0 sh -c "echo right && exit 3")
