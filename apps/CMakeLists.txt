file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(gpukeel_cli ${sources})
set_source_files_properties(cli/arguments.cpp cli/http_server.cpp cli/top_terminal.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(gpukeel_cli PROPERTIES OUTPUT_NAME gpukeel UNITY_BUILD ON)
target_include_directories(gpukeel_cli PRIVATE .)
target_link_libraries(gpukeel_cli PRIVATE gpukeel_core "${GPUKEEL_ZLIB_STATIC}" "${GPUKEEL_NCURSES}" "${GPUKEEL_TINFO}")
# One file to copy, and a quicker start. A static libgcc would raise the oldest glibc above 2.34.
if(NOT GPUKEEL_SANITIZE)
  target_link_options(gpukeel_cli PRIVATE -static-libstdc++)
endif()

if(NOT GPUKEEL_HAS_GUARD)
  add_custom_target(gpukeel_guard)
  add_custom_target(gpukeel_bridge)
  return()
endif()

# It is loaded into every process of a job, before any C library or sanitizer has started, and so has neither.
file(GLOB sources CONFIGURE_DEPENDS guard/*.cpp)
add_library(gpukeel_guard MODULE ${sources})
target_include_directories(gpukeel_guard PRIVATE . "${PROJECT_SOURCE_DIR}/src")
target_compile_options(gpukeel_guard PRIVATE -fno-builtin -fno-exceptions -fno-rtti -fno-threadsafe-statics
                                             -fno-stack-protector -fno-sanitize=all -U_FORTIFY_SOURCE)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(gpukeel_guard PRIVATE -mno-outline-atomics)
endif()
target_link_options(gpukeel_guard PRIVATE -nostdlib -fno-sanitize=all LINKER:-z,defs,-z,noseparate-code
                                          "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/guard/guard.map")

add_library(gpukeel_bridge MODULE bridge/bridge.cpp)
target_include_directories(gpukeel_bridge PRIVATE .)
target_link_libraries(gpukeel_bridge PRIVATE gpukeel_core)
target_link_options(gpukeel_bridge PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/bridge/bridge.map")
# The program's own libstdc++ may be older, or absent.
if(NOT GPUKEEL_SANITIZE)
  target_link_options(gpukeel_bridge PRIVATE -static-libstdc++ LINKER:-z,defs)
endif()
