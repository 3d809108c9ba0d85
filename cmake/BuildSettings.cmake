# Checks the compiler's version, and defines the interface targets that carry compiler and linker options.
option(SLOTWRAP_WERROR "Treat compiler warnings as errors" OFF)
set(SLOTWRAP_SANITIZERS "" CACHE STRING "Argument of -fsanitize=, such as address,undefined")

# conda-forge's newest cross compilers are one release behind its native one. Clang builds the fuzzers.
set(minimum_version_GNU 16)
set(minimum_version_Clang 22)
if(CMAKE_CROSSCOMPILING)
    set(minimum_version_GNU 15)
endif()
foreach(language C CXX)
    set(id ${CMAKE_${language}_COMPILER_ID})
    set(version ${CMAKE_${language}_COMPILER_VERSION})
    if(NOT version VERSION_GREATER_EQUAL "${minimum_version_${id}}" OR NOT DEFINED minimum_version_${id})
        message(FATAL_ERROR "${CMAKE_${language}_COMPILER} is ${id} ${version}, but GCC ${minimum_version_GNU} or later "
            "is required. ./dev build installs it.")
    endif()
endforeach()

set(CMAKE_COMPILE_WARNING_AS_ERROR ${SLOTWRAP_WERROR})
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Every target links this, most of them through `platform`.
add_library(build_settings INTERFACE)
target_compile_features(build_settings INTERFACE c_std_23 cxx_std_23)
target_compile_options(build_settings INTERFACE "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra>")
target_compile_definitions(build_settings INTERFACE SLOTWRAP_VERSION="${PROJECT_VERSION}")
target_include_directories(build_settings INTERFACE ${PROJECT_SOURCE_DIR})
if(WIN32)
    target_compile_definitions(build_settings INTERFACE _WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN)
    # GCC spills AVX registers as if the stack were aligned for them, which on Windows it is not (GCC bug 54412).
    target_compile_options(build_settings INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wa,-muse-unaligned-vector-move>)
    # Each program is one file, which imports only the system's DLLs.
    target_link_options(build_settings INTERFACE -static $<$<CONFIG:Release>:-s> LINKER:--no-insert-timestamp)

    # cuda.h may be among the host's headers, which must not hide mingw's.
    set(CMAKE_INCLUDE_SYSTEM_FLAG_CXX "-idirafter ")
    set(CMAKE_CXX_USE_RESPONSE_FILE_FOR_INCLUDES OFF)
endif()

# Separate from build_settings, because libraries that are loaded into other programs must not be instrumented.
add_library(sanitizer_settings INTERFACE)
if(SLOTWRAP_SANITIZERS)
    target_compile_options(sanitizer_settings INTERFACE -fsanitize=${SLOTWRAP_SANITIZERS} -fno-sanitize-recover=all)
    target_compile_definitions(sanitizer_settings INTERFACE _GLIBCXX_ASSERTIONS)
    target_link_options(sanitizer_settings INTERFACE -fsanitize=${SLOTWRAP_SANITIZERS})
endif()

# For code that mostly waits for processes and I/O.
add_library(optimise_for_size INTERFACE)
target_compile_options(optimise_for_size INTERFACE $<$<CONFIG:Release>:-Os>)
if(NOT WIN32)
    target_compile_options(optimise_for_size INTERFACE -ffunction-sections)
endif()
