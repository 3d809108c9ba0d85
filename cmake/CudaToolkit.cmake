# Finds nvcc and the driver's header, and sets SLOTMD_HAS_CUDA. Nothing links against the toolkit, so the same nvcc
# serves a cross-build for Windows.
option(SLOTMD_CUDA "Build slotmd's CUDA back end, if nvcc is found" ON)
set(SLOTMD_CUDA_ARCHITECTURES "" CACHE STRING
    "Cards to compile machine code for: a rising list such as 52;86, or \"release\". Later cards get PTX")

set(SLOTMD_HAS_CUDA OFF)
if(SLOTMD_CUDA)
    file(GLOB installed_by_dev ${PROJECT_SOURCE_DIR}/build/cuda-toolkit/lib/python*/site-packages/nvidia/cu*/bin)
    find_program(SLOTMD_NVCC nvcc PATHS ${installed_by_dev} NO_CMAKE_FIND_ROOT_PATH)
endif()
if(SLOTMD_CUDA AND SLOTMD_NVCC)
    file(REAL_PATH ${SLOTMD_NVCC} nvcc)
    cmake_path(GET nvcc PARENT_PATH toolkit)
    cmake_path(GET toolkit PARENT_PATH toolkit)
    file(GLOB toolkit_targets ${toolkit}/targets/*)
    find_path(SLOTMD_CUDA_INCLUDE cuda.h HINTS ${toolkit} ${toolkit_targets} PATH_SUFFIXES include
        NO_CMAKE_FIND_ROOT_PATH)
    execute_process(COMMAND ${SLOTMD_NVCC} --version OUTPUT_VARIABLE nvcc_version)
    if(SLOTMD_CUDA_INCLUDE AND nvcc_version MATCHES "release (1[2-9]|[2-9][0-9])\\.")
        set(SLOTMD_HAS_CUDA ON)
        math(EXPR SLOTMD_CUFFT_RELEASE "${CMAKE_MATCH_1} - 1")
    endif()
endif()
if(NOT SLOTMD_HAS_CUDA)
    message(STATUS "No CUDA 12 or later: slotmd will run on the CPU only")
    return()
endif()

# nvcc rejects GCC 16 as its host compiler, which here only preprocesses the kernels. CUDA 12.9 accepts GCC up to 14.
find_program(SLOTMD_CUDA_HOST_COMPILER NAMES g++-14 g++-13 g++-12 g++-11 NO_CMAKE_FIND_ROOT_PATH
    DOC "Host compiler for nvcc's -ccbin")
if(NOT SLOTMD_CUDA_HOST_COMPILER)
    message(FATAL_ERROR "nvcc needs a host compiler from g++-11 to g++-14. Install one, "
        "or set SLOTMD_CUDA_HOST_COMPILER, or set SLOTMD_CUDA=OFF.")
endif()

# A build for this machine also looks for cuFFT in its toolkit. A release looks only on the library path.
set(SLOTMD_CUFFT_FOLDER "")
set(SLOTMD_ARCHITECTURES ${SLOTMD_CUDA_ARCHITECTURES})
if(SLOTMD_ARCHITECTURES STREQUAL "release")
    set(SLOTMD_ARCHITECTURES 50 52 60 61 70 75 80 86 89 90 100 120)
else()
    file(GLOB cufft ${toolkit}/lib*/libcufft.so.*)
    if(cufft AND NOT CMAKE_CROSSCOMPILING)
        list(GET cufft 0 cufft)
        cmake_path(GET cufft PARENT_PATH SLOTMD_CUFFT_FOLDER)
    endif()
endif()
if(NOT SLOTMD_ARCHITECTURES)
    # Machine code also runs on later cards of its generation; sm_86 has twice sm_80's float units to schedule for.
    execute_process(COMMAND ${SLOTMD_NVCC} --list-gpu-code OUTPUT_VARIABLE offered)
    foreach(architecture 50 60 70 75 80 86 90 120)
        if(offered MATCHES "sm_${architecture}")
            list(APPEND SLOTMD_ARCHITECTURES ${architecture})
        endif()
    endforeach()
endif()

# Architectures for which the source is the same share the PTX of the oldest, so that nvcc's front end runs less often.
# The source changes at sm_70 (independent lanes), sm_80 (warp reductions) and sm_90 (overlapping launches).
set(SLOTMD_GENCODES "")
set(SLOTMD_PTX 0)
foreach(architecture IN LISTS SLOTMD_ARCHITECTURES)
    foreach(boundary 1 70 80 90)
        if(SLOTMD_PTX LESS boundary AND architecture GREATER_EQUAL boundary)
            set(SLOTMD_PTX ${architecture})
        endif()
    endforeach()
    list(APPEND SLOTMD_GENCODES -gencode arch=compute_${SLOTMD_PTX},code=sm_${architecture})
endforeach()
list(APPEND SLOTMD_GENCODES -gencode arch=compute_${SLOTMD_PTX},code=compute_${SLOTMD_PTX})

# add_fatbin(OUTPUT SOURCE [NVCC_OPTION...])
function(add_fatbin output source)
    add_custom_command(OUTPUT ${output}
        COMMAND ${SLOTMD_NVCC} -ccbin ${SLOTMD_CUDA_HOST_COMPILER}
            --options-file ${PROJECT_SOURCE_DIR}/kernels/cuda/device/nvcc.options
            -I${PROJECT_SOURCE_DIR} $<$<BOOL:${SLOTWRAP_WERROR}>:-Werror=all-warnings>
            ${SLOTMD_GENCODES} ${ARGN} -MD -MF ${output}.d -Xfatbin=-compress-all -fatbin -o ${output} ${source}
        DEPENDS ${source} ${PROJECT_SOURCE_DIR}/kernels/cuda/device/nvcc.options
        DEPFILE ${output}.d
        COMMENT "Compiling the CUDA kernels for ${SLOTMD_ARCHITECTURES}"
        COMMAND_EXPAND_LISTS VERBATIM)
endfunction()
