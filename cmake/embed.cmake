# Writes OUTPUT, a C++ file with a function for each file in FOLDER that returns its text.
file(GLOB inputs "${FOLDER}/*")
set(code "#include \"catalog/embedded.hpp\"\n\nnamespace keel::catalog {\n")
foreach(input IN LISTS inputs)
  get_filename_component(name "${input}" NAME_WE)
  file(READ "${input}" text)
  string(APPEND code "std::string_view ${name}() {\n  return R\"embedded(${text})embedded\";\n}\n")
endforeach()
file(WRITE "${OUTPUT}" "${code}}  // namespace keel::catalog\n")
