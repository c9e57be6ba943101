# Both libraries have the whole ABI, so a program links one or the other. Only device.cpp differs between them.
add_library(rowpool_c_objects OBJECT errors.cpp tables.cpp plans.cpp vbe.cpp lookup.cpp models.cpp live.cpp
                                     scoring.cpp operators.cpp caches.cpp trainers.cpp hashed.cpp backward.cpp
                                     stores.cpp tiers.cpp snapshots.cpp)
target_link_libraries(rowpool_c_objects PRIVATE rowpool::cpu rowpool::io rowpool::storage)
rowpool_library_objects(rowpool_c_objects)

function(rowpool_c_library name package)
  add_library(rowpool_${name} SHARED device.cpp $<TARGET_OBJECTS:rowpool_c_objects>)
  foreach(component cpu io storage ${ARGN})
    target_link_libraries(rowpool_${name} PRIVATE $<BUILD_INTERFACE:rowpool::${component}>)
  endforeach()
  if(ROWPOOL_INSTALL)
    file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    configure_file(rowpool.pc.in ${package}.pc @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  endif()
  rowpool_add_component(${name})
  # The C ABI only grows, so its soname never changes.
  set_target_properties(rowpool_${name} PROPERTIES SOVERSION 0)
endfunction()

rowpool_c_library(c rowpool)
if(TARGET rowpool::cuda)
  rowpool_c_library(c_cuda rowpool-cuda cuda)
  rowpool_cuda_component(c_cuda)
else()
  rowpool_omit_component(c_cuda "${rowpool_cuda_omitted}")
endif()
