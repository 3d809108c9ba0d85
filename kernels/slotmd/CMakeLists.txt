add_executable(slotmd commands.cpp main.cpp)
target_link_libraries(slotmd PRIVATE md_simulation CLI11::CLI11 optimise_for_size)
