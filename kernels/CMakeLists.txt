add_library(md_core STATIC
    system/molecules.cpp
    engine/engine.cpp engine/ewald_plan.cpp engine/method.cpp engine/numerics.cpp engine/terms.cpp)
target_link_libraries(md_core PUBLIC platform)

add_subdirectory(formats)
add_subdirectory(setup)
add_subdirectory(reference)
add_subdirectory(cuda)
add_subdirectory(cpu)
add_subdirectory(simulation)
add_subdirectory(slotmd)
