add_test_program(formats_test
    SOURCES readers_test.cpp run_file_test.cpp systems_test.cpp xml_test.cpp
    LIBRARIES md_test_systems md_reference)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME gate_test COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/gate_test.py $<TARGET_FILE:slotmd>)
set_tests_properties(gate_test PROPERTIES SKIP_RETURN_CODE ${SKIP_EXIT_CODE})

# `./dev test` makes this Python, with MDTraj. Without it `env` exits with 127, and the test is reported as skipped.
add_test(NAME trajectory_test COMMAND env ${PROJECT_SOURCE_DIR}/build/test-tools/bin/python
    ${CMAKE_CURRENT_SOURCE_DIR}/trajectory_test.py $<TARGET_FILE:slotmd>)
set_tests_properties(trajectory_test PROPERTIES SKIP_RETURN_CODE 127)
