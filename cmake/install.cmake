# What `cmake --install` puts in place. All of it works from any prefix, so the packages need no paths of their own.
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH headers_from_library "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/gpukeelConfig.cmake.in install/gpukeelConfig.cmake @ONLY)
configure_file(cmake/gpukeel.pc.in install/gpukeel.pc @ONLY)
# Every later release keeps the interface.
write_basic_package_version_file(install/gpukeelConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
set(made "${PROJECT_BINARY_DIR}/install")

install(TARGETS gpukeel)
install(DIRECTORY include/gpukeel TYPE INCLUDE)
install(FILES "${made}/gpukeelConfig.cmake" "${made}/gpukeelConfigVersion.cmake"
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/gpukeel")
install(FILES "${made}/gpukeel.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY packaging TYPE DOC USE_SOURCE_PERMISSIONS PATTERN "*.py" EXCLUDE PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS PATTERN CMakeLists.txt EXCLUDE)

if(NOT GPUKEEL_COMMAND)
  return()
endif()
install(TARGETS gpukeel_cli)
if(GPUKEEL_HAS_GUARD)  # The command looks for them in ../libexec/gpukeel, whatever the system calls its own folder.
  install(TARGETS gpukeel_guard gpukeel_bridge LIBRARY DESTINATION libexec/gpukeel)
endif()

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  return()
endif()
add_custom_command(
  OUTPUT "${made}/man1/gpukeel.1" "${made}/gpukeel" "${made}/_gpukeel" "${made}/gpukeel.fish"
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${made}/man1"
  COMMAND gpukeel_cli manual -o "${made}/man1"
  COMMAND gpukeel_cli completion bash > "${made}/gpukeel"
  COMMAND gpukeel_cli completion zsh > "${made}/_gpukeel"
  COMMAND gpukeel_cli completion fish > "${made}/gpukeel.fish"
  DEPENDS gpukeel_cli
  COMMENT "Writing man pages and completions")
add_custom_target(gpukeel_manual ALL DEPENDS "${made}/man1/gpukeel.1")
install(DIRECTORY "${made}/man1" TYPE MAN)
install(FILES "${made}/gpukeel" DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(FILES "${made}/_gpukeel" DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/site-functions")
install(FILES "${made}/gpukeel.fish" DESTINATION "${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d")
