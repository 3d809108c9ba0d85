# An unmodified science program, with a library that it finds only on the loader's search path.
add_library(legacy_library SHARED legacy_library.cpp)
add_executable(legacy legacy.cpp)
target_link_libraries(legacy PRIVATE legacy_library platform)
set_target_properties(legacy_library PROPERTIES OUTPUT_NAME legacy LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set_target_properties(legacy PROPERTIES SKIP_BUILD_RPATH ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_test_program(slotctl_test
    SOURCES check_test.cpp harness_test.cpp reports_test.cpp slotctl.cpp try_test.cpp
    LIBRARIES harness nlohmann_json::nlohmann_json
    NEEDS legacy slotctl slotmd slotwrap standin)

add_test(NAME installation COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/installation_test.sh --build ${PROJECT_BINARY_DIR})
