# Finds a library that has no usable CMake package, for the build and for find_package(rowpool).
# RocksDB's own package demands the headers of six libraries that its shared one does not need.

# rowpool_find_library(NAME [HEADER]): defines rowpool_found::NAME if it is installed.
function(rowpool_find_library name)
  if(TARGET rowpool_found::${name})
    return()
  endif()
  string(TOUPPER "ROWPOOL_${name}" cached)
  find_library(${cached}_LIBRARY ${name} PATHS ${CUDAToolkit_LIBRARY_DIR})
  if(ARGN)
    find_path(${cached}_INCLUDE_DIR ${ARGN} PATHS ${CUDAToolkit_INCLUDE_DIRS})
  endif()
  if(${cached}_LIBRARY AND (${cached}_INCLUDE_DIR OR NOT ARGN))
    add_library(rowpool_found::${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(rowpool_found::${name} PROPERTIES IMPORTED_LOCATION "${${cached}_LIBRARY}"
                          INTERFACE_INCLUDE_DIRECTORIES "${${cached}_INCLUDE_DIR}")
  endif()
endfunction()
