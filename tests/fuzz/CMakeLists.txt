# libFuzzer targets, which need Clang and a sanitized build. Elsewhere they are there for editors and
# clang-tidy, and nothing builds them.

set(instrumented rowpool_io rowpool_storage rowpool_workload)
set(fuzzers safetensors config store lookup)
if(TARGET rowpool_logs)
  list(APPEND instrumented rowpool_logs)
  list(APPEND fuzzers log)
endif()

foreach(name IN LISTS fuzzers)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE ${instrumented} rowpool_reference)
  target_include_directories(fuzz_${name} SYSTEM PRIVATE ${ROWPOOL_XXHASH_INCLUDE_DIR})
  rowpool_test_target(fuzz_${name})
  if(ROWPOOL_BUILD_FUZZERS)
    target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_test(NAME fuzz_${name}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh $<TARGET_FILE:fuzz_${name}> -runs=3000 -seed=1)
    set_tests_properties(fuzz_${name} PROPERTIES LABELS "cpu;fuzz" TIMEOUT 600)
  else()
    set_target_properties(fuzz_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()

if(ROWPOOL_BUILD_FUZZERS)
  foreach(library IN LISTS instrumented)
    target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()
