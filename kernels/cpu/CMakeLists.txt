# The thread pool is a separate target, so that its tests build quickly under TSan.
add_library(md_team STATIC team.cpp)
target_link_libraries(md_team PUBLIC platform PRIVATE hwy::headers)

add_library(md_cpu STATIC
    bonded_terms.cpp coulomb_pairs.cpp cpu_engine.cpp forces.cpp grid.cpp instruction_sets.cpp integrator.cpp
    lj_clusters.cpp lj_pairs.cpp mesh.cpp particles.cpp triplets.cpp)
target_link_libraries(md_cpu PUBLIC md_core md_team PRIVATE hwy::headers)
target_compile_options(md_cpu PRIVATE -fno-math-errno)

# add_instruction_set(NAMESPACE NAME COMPILER_FLAGS...)
# The kernels are vectors already; the compiler's own would only move their addresses through the stack.
function(add_instruction_set isa name)
    add_library(md_cpu_${isa} OBJECT simd/kernels.cpp)
    target_link_libraries(md_cpu_${isa} PRIVATE build_settings sanitizer_settings hwy::headers)
    target_compile_definitions(md_cpu_${isa} PRIVATE
        MD_ISA=${isa} MD_ISA_NAME="${name}" HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES)
    target_compile_options(md_cpu_${isa} PRIVATE -O2 -fno-tree-vectorize -ffp-contract=fast -fno-math-errno ${ARGN})
    target_sources(md_cpu PRIVATE $<TARGET_OBJECTS:md_cpu_${isa}>)
    set_property(GLOBAL APPEND PROPERTY SLOTMD_INSTRUCTION_SETS ${isa})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(sse4 -msse4.2 -mpopcnt)
    set(avx2 ${sse4} -mavx2 -mfma -mbmi -mbmi2 -mf16c -mtune=haswell)
    # The rest of the engine rounds to whole numbers often, which older instructions do through a library call.
    target_compile_options(md_cpu PRIVATE ${sse4})
    set_source_files_properties(instruction_sets.cpp PROPERTIES COMPILE_OPTIONS -mno-sse3)
    add_instruction_set(sse4 SSE4 ${sse4})
    add_instruction_set(avx2 AVX2 ${avx2})
    add_instruction_set(avx512 AVX-512 ${avx2} -mavx512f -mavx512vl -mavx512dq -mavx512bw)
else()
    add_instruction_set(baseline baseline)
endif()
