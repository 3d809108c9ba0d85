# The harness plays the client, for `slotctl try` and for every end-to-end test.
add_library(harness STATIC
    harness/client_files.cpp harness/client_state.cpp harness/data_folder.cpp harness/pretend_client.cpp
    harness/real_client.cpp harness/trial.cpp harness/os_${SLOTWRAP_OS}.cpp)
target_link_libraries(harness PUBLIC wrapper_core PRIVATE optimise_for_size)

add_library(slotctl_core STATIC
    app/app.cpp app/binary.cpp app/requirements.cpp app/wrapper_program.cpp
    check/check.cpp check/file_rules.cpp check/job_rules.cpp
    explain/explain.cpp explain/log_files.cpp explain/task_log.cpp
    pack/pack.cpp pack/server_files.cpp
    try/rehearse.cpp try/scenarios.cpp try/stage.cpp try/try.cpp
    devices.cpp init.cpp table.cpp)
target_link_libraries(slotctl_core PUBLIC harness PRIVATE wrapper_run nlohmann_json::nlohmann_json optimise_for_size)

add_executable(slotctl main.cpp json.cpp)
target_link_libraries(slotctl PRIVATE slotctl_core CLI11::CLI11 nlohmann_json::nlohmann_json optimise_for_size)
