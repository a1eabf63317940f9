# The folders and their order are in layers.txt, which tools/check_layers.py enforces.
file(STRINGS layers.txt rows REGEX "^[a-z]")
string(REPLACE " " ";" layers "${rows}")
list(REMOVE_ITEM layers capi)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS layers.txt)

file(GLOB tables CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/data/*")
add_custom_command(
  OUTPUT embedded.cpp
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${PROJECT_SOURCE_DIR}/data" -DOUTPUT=embedded.cpp
          -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
  DEPENDS ${tables} "${PROJECT_SOURCE_DIR}/cmake/embed.cmake")

add_library(gpukeel_core STATIC "${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp")
foreach(layer IN LISTS layers)
  file(GLOB sources CONFIGURE_DEPENDS "${layer}/*.cpp")
  target_sources(gpukeel_core PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${layer})
endforeach()
# This one compiles fmt, which it must be the first to include.
set_source_files_properties(base/format.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(gpukeel_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP CXX_VISIBILITY_PRESET hidden)
target_include_directories(gpukeel_core PUBLIC .)
target_compile_definitions(gpukeel_core PUBLIC GPUKEEL_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpukeel_core PUBLIC "${GPUKEEL_ZSTD}" "${GPUKEEL_LZMA}" Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS capi/*.cpp)
add_library(gpukeel SHARED ${sources})
add_library(gpukeel::gpukeel ALIAS gpukeel)
target_include_directories(gpukeel PUBLIC "${PROJECT_SOURCE_DIR}/include")
# Debian's libz.a is not position-independent.
target_link_libraries(gpukeel PRIVATE gpukeel_core "${GPUKEEL_ZLIB}")
# With its own hidden libstdc++, it runs beside any program's, and on systems with an older one. Only the static
# library has the demangler that can be stopped.
if(GPUKEEL_SANITIZE)
  target_link_libraries(gpukeel PRIVATE stdc++ supc++)
else()
  target_link_options(gpukeel PRIVATE -static-libstdc++ LINKER:-z,defs)
endif()
# Its threads and its handlers for fork outlive a dlclose.
target_link_options(gpukeel PRIVATE LINKER:--undefined=__gcclibcxx_demangle_callback,-z,nodelete)
target_link_options(gpukeel PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/capi/gpukeel.map")
set_target_properties(gpukeel PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 UNITY_BUILD ON
                                         LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/capi/gpukeel.map")
