add_library(md_simulation STATIC
    barostat.cpp benchmark.cpp centre_of_mass.cpp checkpoint.cpp clash_proof_forces.cpp compare.cpp dynamics.cpp
    finished_run.cpp guard.cpp hardware.cpp health.cpp minimiser.cpp motion.cpp os_${SLOTWRAP_OS}.cpp outputs.cpp
    report.cpp resume.cpp run.cpp sample_system.cpp selftest.cpp slips.cpp)
target_link_libraries(md_simulation PUBLIC md_setup md_formats md_reference md_cpu md_cuda)
