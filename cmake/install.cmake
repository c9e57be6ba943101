include(CMakePackageConfigHelpers)

install(DIRECTORY include/rowpool TYPE INCLUDE)

get_property(rowpool_components GLOBAL PROPERTY rowpool_components)
get_property(rowpool_omissions GLOBAL PROPERTY rowpool_omissions)

if(NOT BUILD_SHARED_LIBS)
  set(rowpool_cpu_packages Threads hwy)
  set(rowpool_rocksdb_libraries rocksdb)
  if(TARGET rowpool_found::uring)
    set(rowpool_storage_libraries uring)
  endif()
endif()
configure_file(cmake/rowpool-config.cmake.in rowpool-config.cmake @ONLY)

# Every release keeps the programs of all earlier ones working.
write_basic_package_version_file(rowpool-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/rowpool-config.cmake
              ${PROJECT_BINARY_DIR}/rowpool-config-version.cmake cmake/rowpool-libraries.cmake
        DESTINATION ${rowpool_package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_GENERATOR "")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_FILE_NAME rowpool-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()
