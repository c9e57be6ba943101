# The folder that `./build.sh gpu-check build` leaves, as the install component `gpu_check`.

# testing.cmake calls this for each test. Its properties are complete only when its directory ends.
function(rowpool_on_test name program)
  list(JOIN ARGN " " arguments)
  cmake_language(EVAL CODE "cmake_language(DEFER CALL _rowpool_list_test ${name} ${program} [=[${arguments}]=])")
endfunction()

function(_rowpool_list_test name program arguments)
  get_property(seconds TEST ${name} PROPERTY TIMEOUT)
  get_property(is_serial TEST ${name} PROPERTY RUN_SERIAL)
  get_property(environment TEST ${name} PROPERTY ENVIRONMENT)
  list(JOIN environment " " environment)
  # A GPU takes turns between processes, which would stretch the live test's thousands of waits.
  set(company shared)
  if(is_serial OR name STREQUAL cuda_serving)
    set(company alone)
  endif()
  set_property(GLOBAL APPEND_STRING PROPERTY rowpool_test_list
               "${name}|${company}|${seconds}|${environment}|${program}|${arguments}\n")
  set_property(GLOBAL APPEND PROPERTY rowpool_test_programs ${program})
endfunction()

function(rowpool_install_folder)
  set(here DESTINATION . COMPONENT gpu_check)
  get_property(tests GLOBAL PROPERTY rowpool_test_list)
  file(WRITE ${PROJECT_BINARY_DIR}/tests.txt "${tests}")
  get_property(programs GLOBAL PROPERTY rowpool_test_programs)
  list(APPEND programs rowpool-gpu-cases)
  list(REMOVE_DUPLICATES programs)
  set_target_properties(${programs} PROPERTIES EXCLUDE_FROM_ALL OFF INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${programs} RUNTIME ${here})

  get_target_property(runtime CUDA::cudart IMPORTED_LOCATION)
  file(REAL_PATH ${runtime} runtime)
  string(REGEX MATCH "^[0-9]+" major ${CMAKE_CUDA_COMPILER_VERSION})
  install(FILES ${runtime} RENAME libcudart.so.${major} ${here})
  set(scripts ${rowpool_SOURCE_DIR}/cmake/gpu_check)
  install(PROGRAMS ${scripts}/run.sh RENAME run ${here})
  install(FILES ${scripts}/flags.sh ${scripts}/timed_stages.sh ${scripts}/test_stages.sh ${PROJECT_BINARY_DIR}/tests.txt
                ${rowpool_SOURCE_DIR}/benchmarks/gpu/torch_cases.py ${here})
endfunction()
