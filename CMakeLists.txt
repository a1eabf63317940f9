cmake_minimum_required(VERSION 3.25)
project(gpukeel VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Tells the truth about a Linux machine's AMD and NVIDIA GPUs")
include(GNUInstallDirs)

option(GPUKEEL_COMMAND "Build the command and the guard beside the library" ${PROJECT_IS_TOP_LEVEL})
option(GPUKEEL_INSTALL "Have install rules" ${PROJECT_IS_TOP_LEVEL})
option(GPUKEEL_TESTS "Build the tests, examples and benchmarks" OFF)
option(GPUKEEL_FUZZ "Build the fuzz targets (clang only)" OFF)
option(GPUKEEL_WERROR "Treat warnings as errors" OFF)
set(GPUKEEL_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
# A folder is compiled as one file: the standard headers are most of the work for compiler and linter alike.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-overlength-strings
                    $<$<BOOL:${GPUKEEL_WERROR}>:-Werror>
                    -ffunction-sections -fdata-sections -fno-semantic-interposition -fno-plt -fstack-protector-strong
                    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
# libstdc++ 12's stable_sort uses a function that it has itself deprecated, and clang says so.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
add_link_options(LINKER:--gc-sections LINKER:-z,relro,-z,now)
if(GPUKEEL_SANITIZE)
  add_compile_options(-fsanitize=${GPUKEEL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer
                      -D_GLIBCXX_ASSERTIONS $<$<BOOL:${GPUKEEL_FUZZ}>:-fsanitize=fuzzer-no-link>)
  add_link_options(-fsanitize=${GPUKEEL_SANITIZE})
endif()

include(cmake/dependencies.cmake)
# The guard makes its own system calls, which are written for these two.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  set(GPUKEEL_HAS_GUARD ON)
endif()

add_subdirectory(src)
if(GPUKEEL_COMMAND)
  add_subdirectory(apps)
endif()
if(GPUKEEL_INSTALL)
  include(cmake/install.cmake)
endif()
if(GPUKEEL_TESTS)
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
if(GPUKEEL_FUZZ)
  add_subdirectory(fuzz)
endif()
