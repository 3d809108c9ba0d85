add_library(wrapper_core STATIC
    job/arguments.cpp job/command_line.cpp job/job.cpp job/options.cpp job/pattern.cpp job/text.cpp job/xml.cpp
    boinc/channel.cpp boinc/init_data.cpp boinc/slot_files.cpp
    device/card.cpp device/drivers.cpp device/lease.cpp device/probe.cpp
    launch/confinement.cpp launch/plan.cpp launch/task_files.cpp
    supervise/diagnosis.cpp supervise/state.cpp)
target_link_libraries(wrapper_core PUBLIC platform static::pugixml PRIVATE optimise_for_size)

target_sources(wrapper_core PRIVATE
    launch/libraries_${SLOTWRAP_OS}.cpp
    process/new_file_${SLOTWRAP_OS}.cpp process/os_${SLOTWRAP_OS}.cpp process/process_tree_${SLOTWRAP_OS}.cpp)
if(WIN32)
    target_sources(wrapper_core PRIVATE process/loader_windows.cpp process/spawn_windows.cpp)
else()
    target_sources(wrapper_core PRIVATE launch/elf_posix.cpp process/keeper_posix.cpp process/procfs_posix.cpp)
    add_library(loader_audit MODULE launch/loader_audit.cpp)
    target_link_libraries(loader_audit PRIVATE build_settings)
    target_compile_options(loader_audit PRIVATE -fno-exceptions -fno-sanitize=all)
    target_link_options(loader_audit PRIVATE -s -fno-sanitize=all LINKER:--as-needed)
    set(audit_file ${CMAKE_CURRENT_BINARY_DIR}/libloader_audit.so)
    set_source_files_properties(launch/libraries_posix.cpp PROPERTIES
        COMPILE_DEFINITIONS LOADER_AUDIT_FILE="${audit_file}"
        OBJECT_DEPENDS ${audit_file})
    add_dependencies(wrapper_core loader_audit)
    add_dependencies(embedded_files loader_audit)
endif()

# What only slotwrap needs: running a job.
add_library(wrapper_run STATIC
    boinc/client.cpp
    launch/job_files.cpp launch/pack.cpp launch/unpack.cpp
    supervise/crew.cpp supervise/inspector.cpp supervise/log.cpp supervise/runner.cpp supervise/supervisor.cpp
    supervise/task_watch.cpp supervise/verdict.cpp)
target_link_libraries(wrapper_run
    PUBLIC wrapper_core static::minizip static::deflate static::z
    PRIVATE nlohmann_json::nlohmann_json optimise_for_size)

add_executable(slotwrap slotwrap/main.cpp slotwrap/start.cpp)
target_link_libraries(slotwrap PRIVATE wrapper_run optimise_for_size)
# The client starts slotwrap with the slot and the project directory on its library path, where a project's own
# libz.so.1 or libstdc++.so.6 may lie, even as a soft link. So slotwrap needs no shared library but the C library.
target_link_options(slotwrap PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed LINKER:--gc-sections)
if(NOT WIN32)
    # Lazy binding would keep the loader and its tables resident.
    target_link_options(slotwrap PRIVATE LINKER:-z,now)
endif()

add_subdirectory(slotctl)
