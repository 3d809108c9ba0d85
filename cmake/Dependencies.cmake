# Finds the libraries of the three programs. tests/ finds those that only the tests use.
find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(Threads REQUIRED)

# import_static_library(NAME HEADER): defines static::NAME from libNAME.a.
# Volunteers' machines may lack these libraries, and Debian's package files describe only the shared ones.
function(import_static_library name header)
    find_library(${name}_ARCHIVE lib${name}.a REQUIRED)
    find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
    add_library(static::${name} STATIC IMPORTED)
    set_target_properties(static::${name} PROPERTIES IMPORTED_LOCATION ${${name}_ARCHIVE})
    target_include_directories(static::${name} INTERFACE ${${name}_INCLUDE_DIR})
endfunction()

import_static_library(deflate libdeflate.h)
import_static_library(minizip minizip/zip.h)
import_static_library(pugixml pugixml.hpp)
import_static_library(yaml-cpp yaml-cpp/yaml.h)
import_static_library(z zlib.h)
target_link_libraries(static::minizip INTERFACE static::z)
target_compile_definitions(static::yaml-cpp INTERFACE YAML_CPP_STATIC_DEFINE)

# With static dispatch, Highway needs no compiled library.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
add_library(hwy::headers INTERFACE IMPORTED)
target_include_directories(hwy::headers INTERFACE ${HIGHWAY_INCLUDE_DIR})
