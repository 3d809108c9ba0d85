add_library(cuda_cases OBJECT cuda_engine_test.cpp)
target_link_libraries(cuda_cases PUBLIC md_simulation md_test_systems)
add_test_program(cuda_test LIBRARIES cuda_cases md_cuda standin_linked)

add_executable(cuda_probe probe.cpp)
target_link_libraries(cuda_probe PRIVATE md_simulation)
set_target_properties(cuda_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

if(NOT SLOTMD_HAS_CUDA)
    return()
endif()

# Other builds of the kernels, beside cuda_probe, for its sweep.
set(variants)
foreach(variant cluster4=CLUSTER_ATOMS=4 low_occupancy=OCCUPANCY=0 high_occupancy=OCCUPANCY=2)
    string(REGEX MATCH "^([^=]+)=(.+)$" variant ${variant})
    set(fatbin ${PROJECT_BINARY_DIR}/tests/bin/${CMAKE_MATCH_1}.fatbin)
    add_fatbin(${fatbin} ${PROJECT_SOURCE_DIR}/kernels/cuda/device/kernels.cu -DSLOTMD_${CMAKE_MATCH_2})
    list(APPEND variants ${fatbin})
endforeach()
add_custom_target(kernel_variants DEPENDS ${variants})

# The host code again, under ASan and UBSan, on the sanitized stand-in.
get_target_property(host_sources md_cuda SOURCES)
list(TRANSFORM host_sources PREPEND ${PROJECT_SOURCE_DIR}/kernels/cuda/)
add_executable(cuda_sanitized_test ${host_sources})
target_link_libraries(cuda_sanitized_test PRIVATE cuda_cases standin_rules md_cuda_fatbin md_cuda_settings
    standin_sanitizers -Wl,--no-as-needed standin_cuda_sanitized standin_cufft)
target_compile_options(cuda_sanitized_test PRIVATE -O0)
set_target_properties(cuda_sanitized_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 SKIP_BUILD_RPATH ON
    EXPORT_COMPILE_COMMANDS OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# ASan's second stack for each thread does not follow fibers.
set(standin ${PROJECT_BINARY_DIR}/standin)
set(environment
    ENVIRONMENT ASAN_OPTIONS=detect_stack_use_after_return=0
    ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=set:${standin}/sanitized:${standin})
register_test_cases(cuda_sanitized_test FILTER [sanitized] PROPERTIES ${environment})
add_test(NAME cuda_sanitizers_see_into_kernels COMMAND cuda_sanitized_test [overrun])
set_tests_properties(cuda_sanitizers_see_into_kernels PROPERTIES
    PASS_REGULAR_EXPRESSION "heap-buffer-overflow.*write_past_end" ${environment})
