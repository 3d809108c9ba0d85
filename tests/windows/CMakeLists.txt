# What only Windows needs tested. The tests of tests/wrapper run there too, and these join them in one program.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_SHARED_LIBRARY_PREFIX "")

# Releases of one DLL, a DLL that imports it, and programs that reach it in each way.
foreach(release 1 2)
    add_library(release_${release} SHARED ../wrapper/programs/library.c)
    target_compile_definitions(release_${release} PRIVATE RELEASE=${release})
    set_target_properties(release_${release} PROPERTIES OUTPUT_NAME cufft
        RUNTIME_OUTPUT_DIRECTORY release_${release} ARCHIVE_OUTPUT_DIRECTORY release_${release})
endforeach()
add_library(middle SHARED programs/middle_windows.c)
target_link_libraries(middle PRIVATE release_1)
foreach(name opening importing importing_middle)
    add_executable(${name} programs/dll_user_windows.c)
endforeach()
target_compile_definitions(importing PRIVATE IMPORTED=cufftGetVersion)
target_link_libraries(importing PRIVATE release_1)
target_compile_definitions(importing_middle PRIVATE IMPORTED=through_middle)
target_link_libraries(importing_middle PRIVATE middle)

add_executable(witness programs/witness_windows.c)
add_executable(windowed WIN32 programs/windowed_windows.c)

target_sources(wrapper_test PRIVATE boinc_windows_test.cpp dlls_windows_test.cpp tasks_windows_test.cpp)
add_dependencies(wrapper_test release_2 opening importing importing_middle witness windowed)
# Some of these cases put a DLL in the system directory, where the others would find it.
register_test_cases(wrapper_test FILTER [dlls] PROPERTIES RESOURCE_LOCK system_directory)

foreach(name imports checkpoints slotctl)
    add_test(NAME programs[${name}] COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/programs_test.sh ${name}
        ${PROJECT_BINARY_DIR}/bin ${PROJECT_SOURCE_DIR}/build/bin)
endforeach()
