add_library(md_test_engines STATIC engines.cpp)
target_link_libraries(md_test_engines PUBLIC md_simulation md_test_systems)

if(WIN32)
    # The stand-in driver for Windows runs no kernels, and the reference engine has no system-specific code.
    add_test_program(engines_test SOURCES dynamics_test.cpp forces_test.cpp LIBRARIES md_test_engines FILTER [cpu])
    return()
endif()
target_link_libraries(md_test_engines PUBLIC standin_linked)
add_test_program(engines_test SOURCES dynamics_test.cpp forces_test.cpp LIBRARIES md_test_engines)

# [cpu] uses the processor's best instruction set. These restrict it to the older ones.
foreach(isa sse4 avx2)
    register_test_cases(engines_test FILTER [cpu] VARIANT ${isa} PROPERTIES ENVIRONMENT SLOTMD_SIMD=${isa})
endforeach()
