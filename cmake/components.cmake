# How Rowpool's targets are compiled, named and exported.

set(rowpool_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/rowpool)

# Settings for anything compiled here: libraries, programs and tests.
function(rowpool_own_target target)
  target_include_directories(${target} PRIVATE ${rowpool_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    # Contraction would let results differ from one compiler or optimization level to the next.
    # A square root that may set errno keeps an optimizer's loop from being vectorized.
    target_compile_options(${target} PRIVATE
      $<$<COMPILE_LANGUAGE:C,CXX>:-ffp-contract=off -fno-math-errno
                                  -Wall -Wextra -Wconversion -Wshadow
                                  $<$<BOOL:${ROWPOOL_WERROR}>:-Werror>>)
  endif()
endfunction()

# Settings for code that goes into an installed library, which may be a shared one.
function(rowpool_library_objects target)
  rowpool_own_target(${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                             VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# Sets a target's optimization level in any build but Debug, even under a parent project that sets no build type.
function(rowpool_optimize target level)
  target_compile_options(${target} PRIVATE $<$<AND:$<COMPILE_LANG_AND_ID:CXX,GNU,Clang>,$<NOT:$<CONFIG:Debug>>>:${level}>)
endfunction()

# Makes the target rowpool_NAME available as rowpool::NAME, and as a find_package component.
function(rowpool_add_component name)
  set(target rowpool_${name})
  add_library(rowpool::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${rowpool_SOURCE_DIR}/include>
                                                 $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL "INTERFACE_LIBRARY")
    rowpool_library_objects(${target})
    # The C++ binary interface changes with each release, so its soname has the whole version.
    set_target_properties(${target} PROPERTIES VERSION ${rowpool_VERSION})
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
  endif()
  if(type STREQUAL "SHARED_LIBRARY" AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    find_file(rowpool_exports exports.map PATHS ${CMAKE_CURRENT_SOURCE_DIR} ${rowpool_SOURCE_DIR}/src
              NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
    target_link_options(${target} PRIVATE LINKER:--version-script=${rowpool_exports})
  endif()
  if(ROWPOOL_INSTALL)
    install(TARGETS ${target} EXPORT rowpool-${name})
    install(EXPORT rowpool-${name} NAMESPACE rowpool:: DESTINATION ${rowpool_package_dir})
  endif()
  set_property(GLOBAL APPEND PROPERTY rowpool_components ${name})
  message(STATUS "Rowpool: building ${name}")
endfunction()

# Says why a component is missing, now and to whoever asks find_package for it.
function(rowpool_omit_component name reason)
  set_property(GLOBAL APPEND_STRING PROPERTY rowpool_omissions
               "set(_rowpool_${name}_omitted \"${reason}\")\n")
  message(STATUS "Rowpool: not building ${name}: ${reason}")
endfunction()
