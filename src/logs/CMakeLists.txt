# Reads the text logs that rowpool-bench takes as requests. Not installed.
rowpool_require_fmt()
rowpool_require_zlib()

add_library(rowpool_logs STATIC log_file.cpp delimited_text.cpp stray_lines.cpp header_detection.cpp
                                log_columns.cpp field_ids.cpp log_reader.cpp)
target_link_libraries(rowpool_logs PUBLIC rowpool::io fmt::fmt PRIVATE ZLIB::ZLIB)
rowpool_own_target(rowpool_logs)
