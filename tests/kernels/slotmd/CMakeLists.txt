add_library(hide_cufft MODULE hide_cufft.c)
set_target_properties(hide_cufft PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_test_program(slotmd_test SOURCES slotmd_test.cpp LIBRARIES md_simulation md_test_systems wrapper_core
    NEEDS slotmd standin hide_cufft)
