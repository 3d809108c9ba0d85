add_test_program(team_test SOURCES team_test.cpp LIBRARIES md_team)
if(WIN32)
    return()
endif()

add_test_program(cpu_test SOURCES cpu_engine_test.cpp LIBRARIES md_cpu md_test_systems)

get_property(instruction_sets GLOBAL PROPERTY SLOTMD_INSTRUCTION_SETS)
foreach(isa IN LISTS instruction_sets)
    add_test(NAME cpu_symbols_${isa}
        COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.sh ${CMAKE_NM} ${isa} $<TARGET_OBJECTS:md_cpu_${isa}>)
endforeach()
