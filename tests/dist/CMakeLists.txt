rowpool_test(planner storage_test dist/planner_test.cpp LABELS cpu dist)
target_link_libraries(storage_test PRIVATE rowpool::dist)

set(sources main.cpp rig.cpp steps_test.cpp wire_test.cpp faults_test.cpp checkpoints_test.cpp stored_test.cpp
            hashed_test.cpp)

# rowpool_ranks_test(NAME RANKS LABELS COMMAND... [PRINTS PATTERN])
function(rowpool_ranks_test name ranks labels)
  cmake_parse_arguments(test "" PRINTS "" ${ARGN})
  set(command ${PROJECT_SOURCE_DIR}/cmake/local_ranks.sh ${ranks} ${test_UNPARSED_ARGUMENTS})
  if(test_PRINTS)
    rowpool_output_test(${name} "${test_PRINTS}" 0 ${command})
  else()
    add_test(NAME ${name} COMMAND ${command})
  endif()
  # Open MPI leaks from plugins that it has unloaded, which no suppression can name.
  set_tests_properties(${name} PROPERTIES LABELS "dist;${labels}" TIMEOUT 600 PROCESSORS ${ranks}
                       ENVIRONMENT "MPIEXEC=${MPIEXEC_EXECUTABLE};LSAN_OPTIONS=detect_leaks=0")
endfunction()

rowpool_test_program(dist_test rowpool_test_support rowpool::dist rowpool::storage)
target_sources(dist_test PRIVATE ${sources} transport_test.cpp system_test.cpp)
foreach(ranks 1 2 3 4)
  rowpool_ranks_test(dist_${ranks} ${ranks} cpu $<TARGET_FILE:dist_test>)
endforeach()
rowpool_ranks_test(dist_large 2 large $<TARGET_FILE:dist_test> [large])

if(TARGET rowpool::cuda)
  rowpool_test_program(cuda_dist_test rowpool_cuda_test_support rowpool::dist rowpool::storage rowpool::io)
  target_sources(cuda_dist_test PRIVATE ${sources} streams_test.cpp)
  if(TARGET rowpool::nccl)
    # NCCL's header alone: the stand-in has its functions.
    target_sources(cuda_dist_test PRIVATE nccl_stand_in.cpp nccl_faults_test.cpp)
    target_link_options(cuda_dist_test PRIVATE
                        LINKER:--wrap=cudaStreamQuery,--wrap=cudaStreamSynchronize,--wrap=cudaFree,--wrap=cudaFreeHost)
    target_include_directories(cuda_dist_test SYSTEM PRIVATE ${ROWPOOL_NCCL_INCLUDE_DIR})
    target_compile_definitions(cuda_dist_test PRIVATE ROWPOOL_TEST_NCCL)
  endif()
  rowpool_cuda_launcher(launcher)
  foreach(ranks 1 3)
    rowpool_ranks_test(cuda_dist_${ranks} ${ranks} cuda ${launcher} $<TARGET_FILE:cuda_dist_test>)
    set_tests_properties(cuda_dist_${ranks} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endif()

if(TARGET sharded_training)
  rowpool_ranks_test(example_sharded_training 3 cpu $<TARGET_FILE:sharded_training>
                     PRINTS "step 0: loss 1.000.*step 60: loss 0.00")
  if(NOT BUILD_SHARED_LIBS)
    add_test(NAME dist_without_file_store COMMAND ${CMAKE_NM} -C $<TARGET_FILE:sharded_training>)
    set_tests_properties(dist_without_file_store PROPERTIES LABELS "dist;cpu"
                         PASS_REGULAR_EXPRESSION "dist::detail::make_engine" FAIL_REGULAR_EXPRESSION "file_store|io_uring")
  endif()
endif()
if(TARGET rowpool-dist-bench)
  rowpool_ranks_test(dist_bench 2 cpu $<TARGET_FILE:rowpool-dist-bench> --rows 500 --batch 64 --iterations 2)
endif()
