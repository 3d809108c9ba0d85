cmake_minimum_required(VERSION 4.4)

# Defaults, which the command line and presets override.
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
set(CMAKE_CXX_FLAGS_RELEASE -O2 CACHE STRING "C++ compiler flags of the Release build type")

project(slotwrap VERSION 0.1.0 LANGUAGES C CXX)

option(SLOTWRAP_TESTS "Build the tests and the stand-in CUDA driver" ON)

# Code that differs between systems is in *_posix.cpp and *_windows.cpp.
set(SLOTWRAP_OS posix)
if(WIN32)
    set(SLOTWRAP_OS windows)
endif()

include(cmake/BuildSettings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/CudaToolkit.cmake)

# The inputs of #embed, which clang-tidy needs too.
add_custom_target(embedded_files)

add_subdirectory(platform)
add_subdirectory(wrapper)
add_subdirectory(kernels)
add_subdirectory(packaging)

if(SLOTWRAP_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
