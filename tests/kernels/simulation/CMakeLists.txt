add_test_program(simulation_test SOURCES simulation_test.cpp trust_test.cpp LIBRARIES md_test_engines
    GROUPS [reference] [cpu] [cuda] [barostat] [faults] [compare])
