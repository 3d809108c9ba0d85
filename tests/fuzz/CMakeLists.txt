# Needs the preset `fuzz`. Listing it in every build lets the linter find it.
add_executable(readers_fuzzer EXCLUDE_FROM_ALL readers_fuzzer.cpp ../support/scratch_folder.cpp)
target_compile_definitions(readers_fuzzer PRIVATE SLOTWRAP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(readers_fuzzer PRIVATE md_setup)
target_link_options(readers_fuzzer PRIVATE -fsanitize=fuzzer)
