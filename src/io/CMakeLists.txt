rowpool_require_json()

add_library(rowpool_io input_file.cpp safetensors_reader.cpp safetensors_writer.cpp tables.cpp checkpoints.cpp requests.cpp
                       model.cpp model_file.cpp publish.cpp file_reader.cpp any_memory.cpp)
target_link_libraries(rowpool_io PUBLIC rowpool::core
                                 PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
# A model's plan has the portable kernels, in a program without rowpool::cpu.
rowpool_optimize(rowpool_io -O2)
rowpool_add_component(io)
