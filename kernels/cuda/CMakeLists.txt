if(NOT SLOTMD_HAS_CUDA)
    add_library(md_cuda STATIC without_cuda.cpp)
    target_link_libraries(md_cuda PUBLIC md_core)
    return()
endif()

set(SLOTMD_SHARED_FATBIN "" CACHE FILEPATH "Another build's kernels.fatbin, for the same architectures, to use as it is")
set(fatbin ${SLOTMD_SHARED_FATBIN})
if(NOT fatbin)
    set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
    add_fatbin(${fatbin} ${CMAKE_CURRENT_SOURCE_DIR}/device/kernels.cu)
endif()
add_library(md_cuda_fatbin STATIC host/fatbin.cpp ${fatbin})
set_source_files_properties(host/fatbin.cpp PROPERTIES OBJECT_DEPENDS ${fatbin})
target_link_libraries(md_cuda_fatbin PRIVATE build_settings)
target_compile_definitions(md_cuda_fatbin PRIVATE SLOTMD_FATBIN="${fatbin}")
add_dependencies(embedded_files md_cuda_fatbin)

list(JOIN SLOTMD_ARCHITECTURES " sm_" architectures)
add_library(md_cuda_settings INTERFACE)
target_include_directories(md_cuda_settings SYSTEM INTERFACE ${SLOTMD_CUDA_INCLUDE})
target_compile_definitions(md_cuda_settings INTERFACE
    SLOTMD_ARCHITECTURES="sm_${architectures} compute_${SLOTMD_PTX}" SLOTMD_CUFFT_FOLDER="${SLOTMD_CUFFT_FOLDER}")

add_library(md_cuda STATIC cuda_engine.cpp
    host/bonded.cpp host/cell_scaler.cpp host/cufft_convolution.cpp host/device_state.cpp host/fused_convolution.cpp
    host/gpu.cpp host/integrator.cpp host/mesh.cpp host/pair_lists.cpp)
target_link_libraries(md_cuda PUBLIC md_core PRIVATE md_cuda_fatbin md_cuda_settings)
