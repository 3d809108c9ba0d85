find_package(Catch2 CONFIG REQUIRED)

# For the fixture programs and libraries, which do not link `platform`.
link_libraries(build_settings)

add_library(test_support STATIC support/main.cpp support/scratch_folder.cpp)
target_link_libraries(test_support PUBLIC platform Catch2::Catch2)
target_compile_definitions(test_support PUBLIC
    SLOTWRAP_SOURCE_DIR="${PROJECT_SOURCE_DIR}" SLOTWRAP_BUILD_DIR="${PROJECT_BINARY_DIR}")
# Test bodies are glue, and unoptimised they compile in half the time.
target_compile_options(test_support PUBLIC -O0)

set(SKIP_EXIT_CODE 77)  # as in support/main.cpp

# register_test_cases(PROGRAM [FILTER Catch2 filter] [VARIANT name] [PROPERTIES ...])
# Makes a CTest test "PROGRAM[VARIANT]: CASE" of each case, labelled with its tags. CTest fails if no case matches.
function(register_test_cases program)
    cmake_parse_arguments(PARSE_ARGV 1 ARG "" "FILTER;VARIANT" PROPERTIES)
    set(prefix ${program})
    if(ARG_VARIANT)
        string(APPEND prefix "[${ARG_VARIANT}]")
    endif()
    set(emulator env)
    if(CMAKE_CROSSCOMPILING_EMULATOR)
        set(emulator ${CMAKE_CROSSCOMPILING_EMULATOR})
    endif()
    discover_tests(
        COMMAND sh ${PROJECT_SOURCE_DIR}/tests/support/launch_test_program.sh ${emulator} $<TARGET_FILE:${program}>
        DISCOVERY_ARGS --list-cases ${ARG_FILTER}
        DISCOVERY_MATCH "^([^\t]+)\t(.*)$"
        DISCOVERY_PROPERTIES TIMEOUT 60 ${ARG_PROPERTIES}
        TEST_NAME "${prefix}: \\1"
        TEST_ARGS --run-case "\\1"
        TEST_PROPERTIES LABELS "\\2" SKIP_RETURN_CODE ${SKIP_EXIT_CODE} ${ARG_PROPERTIES})
endfunction()

# add_test_program(NAME SOURCES ... LIBRARIES ... [NEEDS programs that it starts] [FILTER Catch2 filter])
function(add_test_program name)
    cmake_parse_arguments(PARSE_ARGV 1 ARG "" FILTER "SOURCES;LIBRARIES;NEEDS")
    add_executable(${name} ${ARG_SOURCES})
    target_link_libraries(${name} PRIVATE test_support ${ARG_LIBRARIES})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    if(ARG_NEEDS)
        add_dependencies(${name} ${ARG_NEEDS})
    endif()
    register_test_cases(${name} FILTER "${ARG_FILTER}")
endfunction()

add_test_program(platform_test SOURCES platform/files_test.cpp)
add_subdirectory(standin)
add_subdirectory(wrapper)
add_subdirectory(kernels)
if(WIN32)
    add_subdirectory(windows)
else()
    add_subdirectory(slotctl)
    add_subdirectory(fuzz)
endif()
