rowpool_require_json()
find_package(Threads REQUIRED)

add_library(rowpool_workload config_checks.cpp config_json.cpp footprint.cpp shapes.cpp generator.cpp
                             id_counts.cpp tail_fit.cpp estimator.cpp
                             captured_request.cpp reporter.cpp reporter_environment.cpp)
target_link_libraries(rowpool_workload PUBLIC rowpool::io
                                       PRIVATE Threads::Threads $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  # Also under a parent project that sets no build type.
  target_compile_options(rowpool_workload PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2>)
endif()
rowpool_add_component(workload)
