# The stand-in NVIDIA libraries, in build/standin. Put that folder on the library path to use them.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ${UNIX})

add_library(standin_cards OBJECT cards.cpp $<IF:$<BOOL:${WIN32}>,users_windows.cpp,users_posix.cpp>)
add_library(standin_driver OBJECT discovery.cpp)
add_library(standin_cuda SHARED)
add_library(standin_nvml SHARED nvml.cpp)
target_link_libraries(standin_cuda PRIVATE standin_cards standin_driver)
target_link_libraries(standin_nvml PRIVATE standin_cards)
# In a folder of its own, since it would hide a real OpenCL from every test.
add_library(standin_opencl SHARED opencl.cpp)
target_link_libraries(standin_opencl PRIVATE standin_cards)
target_compile_options(standin_opencl PRIVATE -O0)
set_target_properties(standin_opencl PROPERTIES OUTPUT_NAME OpenCL SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin/opencl
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin/opencl)
add_custom_target(standin DEPENDS standin_cuda standin_nvml)

add_executable(list_cards list_cards.cpp)
target_link_libraries(list_cards PRIVATE platform)

if(WIN32)
    set_target_properties(standin_cuda PROPERTIES PREFIX "" OUTPUT_NAME nvcuda)
    set_target_properties(standin_nvml PROPERTIES PREFIX "" OUTPUT_NAME nvml)
    set_target_properties(standin_opencl PROPERTIES PREFIX "")
    return()
endif()
set_target_properties(standin_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(standin_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)

add_test_program(standin_cards_test SOURCES cards_test.cpp NEEDS standin list_cards)

# A test program that links this gets the stand-in, unless another driver is on LD_LIBRARY_PATH.
add_library(standin_linked INTERFACE)
if(NOT SLOTMD_HAS_CUDA)
    target_link_libraries(standin_linked INTERFACE -Wl,--push-state,--no-as-needed standin_cuda -Wl,--pop-state)
    return()
endif()
target_link_libraries(standin_linked INTERFACE
    -Wl,--push-state,--no-as-needed standin_cuda standin_cufft -Wl,--pop-state)

find_package(Boost CONFIG REQUIRED COMPONENTS context)
find_library(FFTW_FLOAT fftw3f REQUIRED)
target_sources(standin_driver PRIVATE context.cpp faults.cpp launches.cpp memory.cpp streams.cpp threads.cpp)
target_link_libraries(standin_driver PUBLIC md_cuda_settings platform Boost::context)
target_sources(standin_cuda PRIVATE kernel_table.cpp)
target_compile_options(standin_cuda PRIVATE -fno-math-errno)

add_library(standin_cufft SHARED cufft.cpp)
target_link_libraries(standin_cufft PRIVATE standin_cuda md_cuda_settings ${FFTW_FLOAT})
set_target_properties(standin_cufft PROPERTIES OUTPUT_NAME cufft SOVERSION ${SLOTMD_CUFFT_RELEASE})
add_dependencies(standin standin_cufft)

add_library(standin_rules OBJECT rules_test.cpp)
target_link_libraries(standin_rules PRIVATE test_support md_cuda_settings)
add_test_program(standin_rules_test LIBRARIES standin_rules md_cuda_fatbin standin_linked)

# The same driver with its kernels under ASan and UBSan, in build/standin/sanitized.
add_library(standin_sanitizers INTERFACE)
target_compile_options(standin_sanitizers INTERFACE -O1 -g1 -fsanitize=address,undefined,float-cast-overflow
    -fno-sanitize-recover=all -Wno-maybe-uninitialized)
target_link_options(standin_sanitizers INTERFACE -fsanitize=address,undefined)
add_library(standin_cuda_sanitized SHARED kernel_table.cpp)
target_link_libraries(standin_cuda_sanitized PRIVATE standin_cards standin_driver standin_sanitizers)
set_target_properties(standin_cuda_sanitized PROPERTIES OUTPUT_NAME cuda SOVERSION 1 EXPORT_COMPILE_COMMANDS OFF
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin/sanitized)
