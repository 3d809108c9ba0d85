add_library(platform STATIC
    cuda_driver.cpp fatbin.cpp files.cpp files_${SLOTWRAP_OS}.cpp fmt_library.cpp memory_${SLOTWRAP_OS}.cpp
    shared_library_${SLOTWRAP_OS}.cpp)
target_link_libraries(platform PUBLIC build_settings sanitizer_settings fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
# fmt_library.cpp then leaves nothing for libfmt.so to do.
target_link_options(platform INTERFACE LINKER:--as-needed)
# It is all fmt's own code, about which some compilers warn wrongly.
set_source_files_properties(fmt_library.cpp PROPERTIES COMPILE_OPTIONS -w)

if(WIN32)
    target_sources(platform PRIVATE api_windows.cpp console_windows.cpp main_windows.cpp)
    set(decoder _ZNKSt25__codecvt_utf8_utf16_baseIwE5do_inER9_MbstatetPKcS4_RS4_PwS6_RS6_)
    set_source_files_properties(main_windows.cpp PROPERTIES COMPILE_DEFINITIONS NARROW_PATH_DECODER="${decoder}")
    target_link_options(platform INTERFACE LINKER:--wrap=${decoder})
    add_library(manifest OBJECT program_windows.rc)
    target_link_libraries(manifest PRIVATE build_settings)
    set_source_files_properties(program_windows.rc PROPERTIES
        OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/program_windows.manifest)
    add_dependencies(platform manifest)
    target_link_libraries(platform INTERFACE -municode $<TARGET_OBJECTS:manifest>)
endif()
