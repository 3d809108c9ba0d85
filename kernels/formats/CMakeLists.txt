add_library(md_formats STATIC
    cell_shape.cpp input_file.cpp text.cpp
    run_file.cpp run_file_yaml.cpp
    prmtop.cpp rst7.cpp netcdf.cpp
    charmm_parameters.cpp psf.cpp crd.cpp pdb.cpp namd.cpp
    openmm.cpp openmm_pairs.cpp xml.cpp
    trajectory.cpp xtc.cpp)
target_link_libraries(md_formats PUBLIC md_core PRIVATE static::pugixml static::yaml-cpp static::z)
