rowpool_require_json()
find_package(Threads REQUIRED)

add_library(rowpool_workload config_checks.cpp config_reader.cpp config_writer.cpp footprint.cpp shapes.cpp
                             generator.cpp id_counts.cpp tail_fit.cpp estimator.cpp
                             captured_request.cpp reporter.cpp reporter_environment.cpp)
target_link_libraries(rowpool_workload PUBLIC rowpool::io
                                       PRIVATE Threads::Threads $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
rowpool_optimize(rowpool_workload -O2)
rowpool_add_component(workload)
