find_package(Threads REQUIRED)

add_library(rowpool_cuda
            pool.cu lean_pool.cu lean_weighted.cu lean_sequence.cu long_bags.cu sequence.cu convert.cu score.cu
            list_features.cu group.cu backward.cu update.cu passes.cu joined_passes.cu sort.cu serving.cu
            device.cpp bound_device.cpp device_finder.cpp runtime.cpp resources.cpp copies.cpp profiler_range.cpp
            loading.cpp plan.cpp kernel_choice.cpp live.cpp listing.cpp lookup.cpp convert.cpp score.cpp tables.cpp
            training.cpp)
target_link_libraries(rowpool_cuda PUBLIC rowpool::core ${rowpool_cuda_runtime} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(rowpool_cuda PUBLIC ROWPOOL_HAS_CUDA)
string(REPLACE ";" ", " architectures "${CMAKE_CUDA_ARCHITECTURES}")
set_source_files_properties(runtime.cpp PROPERTIES
                            COMPILE_DEFINITIONS ROWPOOL_CUDA_ARCHITECTURES="${architectures}")
set_target_properties(rowpool_cuda PROPERTIES CUDA_VISIBILITY_PRESET hidden)
rowpool_cuda_target(rowpool_cuda)
rowpool_add_component(cuda)
rowpool_cuda_component(cuda)
