find_package(GTest REQUIRED)
find_library(GPUKEEL_RAPIDCHECK rapidcheck REQUIRED)

# Unit tests are tests/FOLDER/*_test.cpp. The end-to-end tests beside them are pytest's.
file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp)
add_executable(unit_tests ${sources})
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON)
set_source_files_properties(wmma/host_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # It defines keywords.
target_include_directories(unit_tests PRIVATE .)
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE gpukeel_core "${GPUKEEL_ZLIB}" GTest::gtest_main GTest::gmock
                                         "${GPUKEEL_RAPIDCHECK}")

find_library(GPUKEEL_FUSE fuse3 REQUIRED)
add_executable(fault_fs support/fault_fs.cpp)
target_compile_definitions(fault_fs PRIVATE _FILE_OFFSET_BITS=64)
target_link_libraries(fault_fs PRIVATE "${GPUKEEL_FUSE}" Threads::Threads)

add_executable(list_instructions hostcall/list_instructions.cpp)
target_link_libraries(list_instructions PRIVATE gpukeel_core "${GPUKEEL_ZLIB}")

add_executable(capi_reader capi/reader.cpp)
target_link_libraries(capi_reader PRIVATE gpukeel::gpukeel Threads::Threads)
add_executable(capi_monitored capi/monitored.cpp)
target_compile_options(capi_monitored PRIVATE -O0)
target_link_libraries(capi_monitored PRIVATE gpukeel::gpukeel Threads::Threads)
if(NOT GPUKEEL_SANITIZE)  # They replace malloc themselves.
  add_executable(count_allocations capi/count_allocations.c)
  target_link_libraries(count_allocations PRIVATE gpukeel::gpukeel)
endif()

add_executable(share_peer share/peer.cpp)
target_compile_options(share_peer PRIVATE -O0)
target_link_libraries(share_peer PRIVATE gpukeel::gpukeel Threads::Threads ${CMAKE_DL_LIBS})

# The tests build these for each model. They are here for the linter.
add_library(wmma_programs OBJECT EXCLUDE_FROM_ALL wmma/cases.cpp wmma/ported.cpp)
set_target_properties(wmma_programs PROPERTIES CXX_STANDARD 17)
target_compile_definitions(wmma_programs PRIVATE GPUKEEL_WMMA_MODEL=gfx942)
target_include_directories(wmma_programs PRIVATE "${PROJECT_SOURCE_DIR}/include"
                                                 "${PROJECT_SOURCE_DIR}/include/gpukeel/wmma/compat")
