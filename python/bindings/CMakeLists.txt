find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(rowpool_python NB_SUPPRESS_WARNINGS NOMINSIZE arrays.cpp tables.cpp plans.cpp models.cpp
                    training.cpp stores.cpp module.cpp)
target_link_libraries(rowpool_python PRIVATE rowpool::cpu rowpool::io rowpool::storage)
target_link_options(rowpool_python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)
set_target_properties(rowpool_python PROPERTIES OUTPUT_NAME rowpool)
rowpool_own_target(rowpool_python)
rowpool_optimize(rowpool_python -O2)

nanobind_add_stub(rowpool_python_stub MODULE rowpool OUTPUT __init__.pyi MARKER_FILE py.typed
                  PYTHON_PATH $<TARGET_FILE_DIR:rowpool_python> DEPENDS rowpool_python)

# The extension is the package itself, so that its classes are rowpool.Table and so on.
install(PROGRAMS $<TARGET_FILE:rowpool_python> DESTINATION rowpool COMPONENT python
        RENAME __init__$<TARGET_FILE_SUFFIX:rowpool_python>)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/__init__.pyi ${CMAKE_CURRENT_BINARY_DIR}/py.typed DESTINATION rowpool
        COMPONENT python)
