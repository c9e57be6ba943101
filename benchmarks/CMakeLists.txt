# What only `./build.sh compare` and `gpu-check` run. The default target leaves these out.
add_custom_target(rowpool_races)
function(rowpool_race_targets)
  set_target_properties(${ARGN} PROPERTIES EXCLUDE_FROM_ALL ON)
  add_dependencies(rowpool_races ${ARGN})
endfunction()

if(TARGET rowpool::cuda)
  add_executable(rowpool-gpu-cases gpu/main.cpp gpu/settings.cpp gpu/cases.cpp gpu/sweep.cpp gpu/rig.cpp gpu/model.cpp
                                   gpu/lookups.cpp gpu/steps.cpp gpu/operators.cpp gpu/cache.cpp gpu/gather.cu)
  target_link_libraries(rowpool-gpu-cases PRIVATE rowpool::cuda rowpool_reference rowpool_harness)
  rowpool_own_target(rowpool-gpu-cases)
  rowpool_cuda_target(rowpool-gpu-cases)
  set_target_properties(rowpool-gpu-cases PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  rowpool_race_targets(rowpool-gpu-cases)
endif()

if(NOT ROWPOOL_BUILD_BENCHMARKS)
  return()
endif()

rowpool_require_cli11()
rowpool_require_fmt()
rowpool_require_json()
rowpool_require_zlib()

# A program that is installed, and finds the libraries from wherever that is moved to.
function(rowpool_program name)
  rowpool_own_target(${name})
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set_property(TARGET ${name} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${to_libraries}" ${rowpool_cuda_rpath})
  if(ROWPOOL_INSTALL)
    install(TARGETS ${name})
  endif()
endfunction()

add_library(rowpool_floor_loop OBJECT bench/runners/floor_loop.cpp)
target_link_libraries(rowpool_floor_loop PRIVATE rowpool::core)
rowpool_own_target(rowpool_floor_loop)
set_target_properties(rowpool_floor_loop PROPERTIES POSITION_INDEPENDENT_CODE ON)

# The only file that compiles CLI11, which is slow to optimize and gains nothing from it.
add_library(rowpool_flag_parser STATIC common/flag_parser.cpp)
target_link_libraries(rowpool_flag_parser PUBLIC rowpool::core fmt::fmt PRIVATE CLI11::CLI11)
rowpool_own_target(rowpool_flag_parser)
rowpool_optimize(rowpool_flag_parser -O0)

# The timed code of rowpool-bench. An object library comes first on the link line, so the linker keeps
# these fully optimized copies of inline functions.
add_library(rowpool_bench_timed OBJECT
  bench/commands/cache_command.cpp bench/runners/backend.cpp bench/runners/cuda_backend.cpp bench/runners/floors.cpp
  bench/runners/request_feed.cpp bench/runners/timer.cpp)
target_link_libraries(rowpool_bench_timed PUBLIC rowpool::storage rowpool::workload rowpool_logs rowpool_reference
                                                 rowpool_harness $<TARGET_NAME_IF_EXISTS:rowpool::cuda> rowpool_flag_parser)
rowpool_own_target(rowpool_bench_timed)

# These files run outside the timed calls, or time only a library's code.
add_executable(rowpool-bench
  bench/main.cpp
  bench/commands/checks.cpp bench/commands/estimate_command.cpp bench/commands/generate_command.cpp
  bench/commands/info_command.cpp bench/commands/lookup_command.cpp bench/commands/publish_command.cpp
  bench/commands/quantize_command.cpp
  bench/commands/ssd_command.cpp bench/commands/train_command.cpp bench/commands/vbe_command.cpp
  bench/flags/command_line.cpp bench/flags/settle.cpp bench/flags/unused_flags.cpp
  bench/inputs/excerpt.cpp bench/inputs/full_batch.cpp bench/inputs/random_rows.cpp bench/inputs/request_shape.cpp
  bench/inputs/shape_config.cpp bench/inputs/store_folder.cpp bench/inputs/store_mark.cpp
  bench/inputs/stored_tables.cpp bench/inputs/table_file.cpp bench/inputs/table_set.cpp bench/inputs/virtual_ids.cpp
  bench/inputs/workload.cpp
  bench/report/report.cpp bench/report/trace.cpp)
target_link_libraries(rowpool-bench PRIVATE rowpool_bench_timed rowpool_floor_loop nlohmann_json::nlohmann_json
                                            ZLIB::ZLIB)
rowpool_program(rowpool-bench)
rowpool_optimize(rowpool-bench -O1)
set_target_properties(rowpool-bench PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

# The comparison scripts load it beside the C ABI.
add_library(rowpool_floor MODULE $<TARGET_OBJECTS:rowpool_floor_loop>)

add_library(rowpool_race_cases STATIC common/race_cases.cpp)
target_link_libraries(rowpool_race_cases PUBLIC rowpool_flag_parser PRIVATE nlohmann_json::nlohmann_json)
rowpool_own_target(rowpool_race_cases)
rowpool_optimize(rowpool_race_cases -O0)

add_library(rowpool_kernel_race OBJECT compare/kernels/fbgemm.cpp compare/kernels/floor.cpp compare/kernels/main.cpp
                                       compare/kernels/race.cpp compare/kernels/traffic.cpp compare/kernels/ggml.cpp)
target_link_libraries(rowpool_kernel_race PUBLIC rowpool::cpu rowpool_harness rowpool_race_cases)
rowpool_own_target(rowpool_kernel_race)
rowpool_race_targets(rowpool_race_cases rowpool_kernel_race)

find_package(absl QUIET CONFIG)
if(absl_FOUND)
  target_sources(rowpool_kernel_race PRIVATE compare/kernels/hash_map.cpp)
  target_link_libraries(rowpool_kernel_race PUBLIC absl::flat_hash_map)
endif()

find_package(Eigen3 3.4 QUIET CONFIG)
if(Eigen3_FOUND)
  target_sources(rowpool_kernel_race PRIVATE compare/kernels/native_loops.cpp)
  target_link_libraries(rowpool_kernel_race PRIVATE Eigen3::Eigen)
  set_source_files_properties(compare/kernels/native_loops.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                              COMPILE_OPTIONS "-O3;-march=native;-ffp-contract=fast")
endif()

set(ROWPOOL_GGML_DIR "" CACHE PATH "A prefix that has ggml, for the kernel race")
if(ROWPOOL_GGML_DIR AND EXISTS ${ROWPOOL_GGML_DIR}/lib/libggml-cpu.so)
  set_source_files_properties(compare/kernels/ggml.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                              COMPILE_DEFINITIONS ROWPOOL_RACES_GGML COMPILE_OPTIONS "-idirafter;${ROWPOOL_GGML_DIR}/include")
  # Its own C++ library may be newer than the compiler's.
  target_link_libraries(rowpool_kernel_race PUBLIC ${ROWPOOL_GGML_DIR}/lib/libggml-cpu.so
                        ${ROWPOOL_GGML_DIR}/lib/libggml-base.so -Wl,--allow-shlib-undefined)
endif()

find_package(Threads REQUIRED)
add_executable(rowpool-delta-race compare/deltas.cpp)
target_link_libraries(rowpool-delta-race PRIVATE rowpool::cpu rowpool::io rowpool_harness rowpool_race_cases Threads::Threads)
rowpool_own_target(rowpool-delta-race)
rowpool_race_targets(rowpool-delta-race)

set(ROWPOOL_PEER_PACKAGES "" CACHE PATH "The site-packages folder with FBGEMM and PyTorch, for the kernel race")
if(absl_FOUND AND Eigen3_FOUND AND ROWPOOL_PEER_PACKAGES AND EXISTS ${ROWPOOL_PEER_PACKAGES}/fbgemm_gpu/fbgemm.so)
  add_executable(rowpool-kernel-race)
  # PyTorch holds two copies of cpuinfo. Unless libtorch comes first, FBGEMM binds to one that sees no AVX2.
  target_link_libraries(rowpool-kernel-race PRIVATE rowpool_kernel_race rowpool_floor_loop -Wl,--no-as-needed
    ${ROWPOOL_PEER_PACKAGES}/torch/lib/libtorch.so ${ROWPOOL_PEER_PACKAGES}/torch/lib/libtorch_cpu.so
    ${ROWPOOL_PEER_PACKAGES}/torch/lib/libc10.so ${ROWPOOL_PEER_PACKAGES}/fbgemm_gpu/fbgemm.so)
  rowpool_race_targets(rowpool-kernel-race)
endif()

if(TARGET rowpool::rocksdb)
  add_library(rowpool_ssd_timed OBJECT compare/ssd/store_races.cpp compare/ssd/cached_race.cpp
                                       compare/ssd/commit_races.cpp compare/ssd/in_place_race.cpp compare/ssd/rocksdb_peer.cpp)
  rowpool_find_library(rocksdb rocksdb/db.h)
  target_link_libraries(rowpool_ssd_timed PUBLIC rowpool::storage rowpool::io rowpool_found::rocksdb rowpool_harness fmt::fmt)
  rowpool_own_target(rowpool_ssd_timed)

  # JSON and regular expressions, outside the timed calls.
  add_executable(rowpool-ssd-race compare/ssd/race.cpp compare/ssd/fio.cpp)
  target_link_libraries(rowpool-ssd-race PRIVATE rowpool_ssd_timed rowpool_race_cases nlohmann_json::nlohmann_json)
  rowpool_own_target(rowpool-ssd-race)
  rowpool_optimize(rowpool-ssd-race -O0)
  rowpool_race_targets(rowpool_ssd_timed rowpool-ssd-race)
endif()

if(TARGET rowpool::dist)
  add_executable(rowpool-dist-bench compare/dist/main.cpp)
  target_link_libraries(rowpool-dist-bench PRIVATE rowpool::dist rowpool::workload rowpool_harness rowpool_flag_parser)
  rowpool_program(rowpool-dist-bench)
  # Only the libraries' code is timed.
  rowpool_optimize(rowpool-dist-bench -O1)
endif()

add_library(rowpool_ops_race MODULE compare/ops_module.cpp)
target_link_libraries(rowpool_ops_race PRIVATE rowpool::cpu rowpool_harness)
rowpool_own_target(rowpool_ops_race)

# rowpool_kernel_benchmarks(NAME LIBRARIES...)
function(rowpool_kernel_benchmarks name)
  add_executable(${name} kernels/main.cpp kernels/fixture.cpp kernels/lookups.cpp kernels/operators.cpp)
  target_link_libraries(${name} PRIVATE rowpool::cpu rowpool::workload rowpool_harness benchmark::benchmark ${ARGN})
  rowpool_program(${name})
endfunction()

rowpool_require_benchmark()
# Or clang-tidy would report the same false leak from each caller.
set_source_files_properties(kernels/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
rowpool_kernel_benchmarks(rowpool-kernels)
if(TARGET rowpool::cuda)
  rowpool_kernel_benchmarks(rowpool-kernels-cuda rowpool::cuda)
  target_compile_definitions(rowpool-kernels-cuda PRIVATE ROWPOOL_BENCH_CUDA)
endif()

add_library(rowpool_live_race MODULE compare/live_module.cpp)
target_link_libraries(rowpool_live_race PRIVATE rowpool::cpu rowpool_harness)
rowpool_own_target(rowpool_live_race)
rowpool_race_targets(rowpool_floor rowpool_ops_race rowpool_live_race)
