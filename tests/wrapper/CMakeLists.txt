# The programs that the tests run as tasks stay in this folder of the build.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_executable(puppet programs/puppet.cpp)
target_compile_options(puppet PRIVATE -O0)
target_link_libraries(puppet PRIVATE harness)

add_library(wrapper_stage STATIC stage.cpp)
target_link_libraries(wrapper_stage PUBLIC test_support harness wrapper_run nlohmann_json::nlohmann_json)

if(WIN32)
    set(filter ~[dlls]~[.])  # tests/windows registers these
endif()
add_test_program(wrapper_test
    SOURCES archive_test.cpp protocol_test.cpp cards_test.cpp
    LIBRARIES wrapper_stage
    NEEDS slotwrap puppet standin_cuda standin_nvml standin_opencl
    FILTER "${filter}")
if(WIN32)
    return()
endif()

add_library(broken_driver SHARED programs/broken_driver.c)
set_target_properties(broken_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY broken_driver)
add_dependencies(wrapper_test broken_driver)

# Releases of one library, and programs that seek it in each way.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
add_library(helper SHARED programs/helper_library.c)
function(add_release name)
    add_library(${name} SHARED programs/library.c)
    target_compile_definitions(${name} PRIVATE ${ARGN})
    set_target_properties(${name} PROPERTIES OUTPUT_NAME cufft SOVERSION 11 LIBRARY_OUTPUT_DIRECTORY ${name})
    add_dependencies(wrapper_test ${name})
endfunction()
add_release(release_1 RELEASE=1)
add_release(release_2 RELEASE=2)
add_release(release_with_helper RELEASE=2 HELPER)
target_link_libraries(release_with_helper PRIVATE helper)
set_target_properties(release_with_helper PROPERTIES INSTALL_RPATH $ORIGIN LINK_OPTIONS LINKER:--enable-new-dtags)

set(search_rpath INSTALL_RPATH $ORIGIN LINK_OPTIONS LINKER:--disable-new-dtags)
set(search_runpath INSTALL_RPATH $ORIGIN LINK_OPTIONS LINKER:--enable-new-dtags)
foreach(search plain rpath runpath)
    foreach(use linked opening)
        add_executable(${use}_${search} programs/library_user.c)
        target_link_libraries(${use}_${search} PRIVATE ${CMAKE_DL_LIBS})
        set_target_properties(${use}_${search} PROPERTIES LINKER_LANGUAGE C ${search_${search}})
        add_dependencies(wrapper_test ${use}_${search})
    endforeach()
    target_compile_definitions(linked_${search} PRIVATE LINKED)
    target_link_libraries(linked_${search} PRIVATE release_1)
endforeach()

target_sources(wrapper_test PRIVATE parsing_test.cpp supervisor_test.cpp
    drop_in_posix_test.cpp interruptions_posix_test.cpp libraries_posix_test.cpp processes_posix_test.cpp
    science_posix_test.cpp)

add_executable(wrapper_benchmark EXCLUDE_FROM_ALL benchmark_posix.cpp)
target_link_libraries(wrapper_benchmark PRIVATE wrapper_stage)
add_dependencies(wrapper_benchmark slotwrap puppet standin_cuda standin_nvml)

# Needs the preset `fuzz`.
add_executable(parsers_fuzzer EXCLUDE_FROM_ALL parsers_fuzzer.cpp)
target_link_libraries(parsers_fuzzer PRIVATE wrapper_core)
target_link_options(parsers_fuzzer PRIVATE -fsanitize=fuzzer)
