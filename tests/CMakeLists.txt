find_package(GTest REQUIRED)
find_library(GPUKEEL_RAPIDCHECK rapidcheck REQUIRED)

# Unit tests are tests/FOLDER/*_test.cpp. The end-to-end tests beside them are pytest's.
file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp)
add_executable(unit_tests ${sources})
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON)
target_include_directories(unit_tests PRIVATE .)
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE gpukeel_core "${GPUKEEL_ZLIB}" GTest::gtest_main GTest::gmock
                                         "${GPUKEEL_RAPIDCHECK}")
