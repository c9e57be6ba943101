rowpool_require_json()
rowpool_require_xxhash()

add_library(rowpool_io input_file.cpp safetensors_reader.cpp safetensors_writer.cpp tables.cpp checkpoints.cpp requests.cpp
                       model.cpp model_file.cpp file_reader.cpp any_memory.cpp hashed_checkpoints.cpp
                       tensor_file.cpp gguf_reader.cpp foreign_tables.cpp table_places.cpp
                       publication.cpp publish.cpp publish_trainer.cpp apply_delta.cpp)
target_link_libraries(rowpool_io PUBLIC rowpool::core
                                 PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_include_directories(rowpool_io SYSTEM PRIVATE ${rowpool_xxhash_dir})
# A model's plan has the portable kernels, in a program without rowpool::cpu.
rowpool_optimize(rowpool_io -O2)
rowpool_add_component(io)
