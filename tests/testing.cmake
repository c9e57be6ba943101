# How tests are declared, both here and in the build of gpu-check, which has no dependencies.
#
# Most of a test file's compile time goes into headers and into templates that its neighbors use too.
# So there are few programs, each compiled as one unoptimized batch, and a CTest test runs the cases
# of some of a program's files. The libraries that do the work stay optimized.

set(rowpool_tests_dir ${CMAKE_CURRENT_LIST_DIR})

# Compiled once for each back end.
set(rowpool_shared_lookup_tests edge_cases arguments bounds pruning keys sequence vbe counters broadcast)
list(TRANSFORM rowpool_shared_lookup_tests REPLACE ".+" "lookup/\\0_test.cpp")
set(rowpool_shared_training_tests training_properties steps max_gradient finite own_optimizer)
list(TRANSFORM rowpool_shared_training_tests REPLACE ".+" "train/\\0_test.cpp")
set(rowpool_shared_ops_tests scans jagged select ids pooled sequences score)
list(TRANSFORM rowpool_shared_ops_tests REPLACE ".+" "ops/\\0_test.cpp")

# rowpool_test_target(TARGET [-OLEVEL]): settings for anything that is compiled under tests/.
function(rowpool_test_target target)
  rowpool_own_target(${target})
  list(APPEND ARGN -O0)
  list(GET ARGN 0 level)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang>:${level}>)
  target_compile_definitions(${target} PRIVATE ROWPOOL_TESTS_DIR="${rowpool_tests_dir}")
  set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Settings for the library of a back end's helpers, in which random tests spend most of their time.
function(rowpool_test_support_target target)
  rowpool_test_target(${target} -O1)
  # Of several copies of an inline function, the linker keeps the first. So these libraries go ahead
  # of a program's own objects, or they would call its unoptimized copies.
  if(TARGET rowpool::cpu AND CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT BUILD_SHARED_LIBS)
    target_link_libraries(${target} INTERFACE rowpool::cpu rowpool::io)
    target_link_options(${target} INTERFACE
      LINKER:--whole-archive,$<TARGET_FILE:rowpool_cpu>,$<TARGET_FILE:rowpool_io>,$<TARGET_FILE:${target}>,--no-whole-archive)
  endif()
endfunction()

# rowpool_test_sources(TARGET FILES...): the paths start at tests/.
function(rowpool_test_sources target)
  list(TRANSFORM ARGN PREPEND ${rowpool_tests_dir}/)
  target_sources(${target} PRIVATE ${ARGN})
endfunction()

# rowpool_test_program(TARGET LIBRARIES...): a program, to which rowpool_test adds files.
function(rowpool_test_program target)
  add_executable(${target})
  target_link_libraries(${target} PRIVATE ${ARGN})
  rowpool_test_target(${target})
  if(NOT CMAKE_UNITY_BUILD AND ARGN MATCHES "test_support")
    target_precompile_headers(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:${rowpool_tests_dir}/support/test.hpp>)
  endif()
endfunction()

# Sets a variable to the words that go in front of a CUDA test.
function(rowpool_cuda_launcher variable)
  set(launcher ${ROWPOOL_CUDA_TEST_LAUNCHER})
  list(LENGTH launcher words)
  if(words EQUAL 1 AND NOT EXISTS "${launcher}")
    separate_arguments(launcher NATIVE_COMMAND "${launcher}")
  endif()
  set(${variable} ${launcher} PARENT_SCOPE)
endfunction()

# rowpool_run_test(NAME TARGET LABELS [ARGS...]): runs a program, through the launcher if one label is
# `cuda`. Exit code 77 means that the machine cannot run the test.
function(rowpool_run_test name target labels)
  set(command ${target})
  if(cuda IN_LIST labels)
    rowpool_cuda_launcher(command)
    list(APPEND command $<TARGET_FILE:${target}>)
  endif()
  add_test(NAME ${name} COMMAND ${command} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 77 TIMEOUT 1200
                       FAIL_REGULAR_EXPRESSION "No test cases matched")
  # gpu-check lists the tests for a machine without CTest.
  if(COMMAND rowpool_on_test)
    rowpool_on_test(${name} ${target} ${ARGN})
  endif()
endfunction()

# rowpool_test(NAME PROGRAM FILES... LABELS labels...): adds files to a program, and a test that runs
# the cases of those named *_test.cpp. Catch2 knows a file by its name alone, without the folder.
function(rowpool_test name program)
  cmake_parse_arguments(test "" "" LABELS ${ARGN})
  rowpool_test_sources(${program} ${test_UNPARSED_ARGUMENTS})
  string(REGEX MATCHALL "[a-z0-9_]+_test\\.cpp" files "${test_UNPARSED_ARGUMENTS}")
  get_property(taken TARGET ${program} PROPERTY rowpool_test_files)
  foreach(file IN LISTS files)
    if(file IN_LIST taken)
      message(FATAL_ERROR "Two tests of ${program} have a file named ${file}. Rename one of the files.")
    endif()
  endforeach()
  set_property(TARGET ${program} APPEND PROPERTY rowpool_test_files ${files})
  list(TRANSFORM files REPLACE "(.+)\\.cpp" "[#\\1]")
  list(JOIN files "," tags)
  rowpool_run_test(${name} ${program} "${test_LABELS}" --filenames-as-tags "${tags}")
endfunction()

# rowpool_lone_test(NAME FILES... LINK libraries... LABELS labels...): a test with a program of its own,
# NAME_test, for code that changes the whole process or has its own main().
function(rowpool_lone_test name)
  cmake_parse_arguments(test "" "" "LINK;LABELS" ${ARGN})
  rowpool_test_program(${name}_test ${test_LINK})
  rowpool_test_sources(${name}_test ${test_UNPARSED_ARGUMENTS})
  rowpool_run_test(${name} ${name}_test "${test_LABELS}")
endfunction()

# rowpool_output_test(NAME PATTERN CODE COMMAND...)
function(rowpool_output_test name pattern code)
  add_test(NAME ${name} COMMAND ${rowpool_tests_dir}/expect_output.sh "${pattern}" ${code} ${ARGN})
endfunction()
