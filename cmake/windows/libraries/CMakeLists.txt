# Installs the libraries for the Windows build, each as find_package() expects it. Their own build files would spend
# longer probing the compiler than this takes to compile them.
cmake_minimum_required(VERSION 4.4)
project(libraries LANGUAGES C CXX)

set(SOURCES "" CACHE PATH "The folder of unpacked source packages")
set(CMAKE_INSTALL_MESSAGE NEVER)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

foreach(package libdeflate pugixml yaml-cpp zlib)
    file(GLOB ${package} ${SOURCES}/${package}-*)
endforeach()

function(compile name)
    file(GLOB files ${ARGN})
    add_library(${name} STATIC ${files})
    target_compile_options(${name} PRIVATE -O2 -w)
    target_compile_definitions(${name} PRIVATE NDEBUG)
endfunction()

compile(yaml-cpp ${yaml-cpp}/src/*.cpp)
target_include_directories(yaml-cpp PRIVATE ${yaml-cpp}/include)
target_compile_definitions(yaml-cpp PUBLIC YAML_CPP_STATIC_DEFINE)
target_compile_options(yaml-cpp PRIVATE -Os)
set_target_properties(yaml-cpp PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

compile(pugixml ${pugixml}/src/pugixml.cpp)
target_compile_definitions(pugixml PRIVATE PUGIXML_NO_XPATH)

compile(deflate ${libdeflate}/lib/crc32.c ${libdeflate}/lib/deflate_*.c ${libdeflate}/lib/utils.c ${libdeflate}/lib/x86/*.c)
target_include_directories(deflate PRIVATE ${libdeflate})
target_compile_options(deflate PRIVATE -Wa,-muse-unaligned-vector-move)

compile(z ${zlib}/*.c)

set(minizip ${zlib}/contrib/minizip)
compile(minizip ${minizip}/ioapi.c ${minizip}/unzip.c ${minizip}/zip.c)
target_include_directories(minizip PRIVATE ${zlib})

install(TARGETS deflate minizip pugixml yaml-cpp z)
install(DIRECTORY ${yaml-cpp}/include/ ${pugixml}/src/ ${minizip} TYPE INCLUDE
    FILES_MATCHING REGEX "\\.h(pp)?$")
install(FILES ${libdeflate}/libdeflate.h ${zlib}/zconf.h ${zlib}/zlib.h TYPE INCLUDE)

# These are headers alone, so the host's own serve.
install(DIRECTORY /usr/include/CLI /usr/include/fmt /usr/include/nlohmann /usr/include/catch2 /usr/include/hwy TYPE INCLUDE)
file(GLOB xxhash /usr/include/xxh*.h)
install(FILES ${xxhash} TYPE INCLUDE)
foreach(name CLI11 fmt nlohmann_json Catch2)
    add_library(${name} INTERFACE)
    install(TARGETS ${name} EXPORT ${name} INCLUDES DESTINATION include)
    install(EXPORT ${name} NAMESPACE ${name}:: FILE ${name}Config.cmake DESTINATION lib/cmake/${name})
endforeach()
