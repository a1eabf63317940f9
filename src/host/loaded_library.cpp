#include "host/loaded_library.hpp"

#include <link.h>

#include "base/strings.hpp"

namespace keel::host {

LoadedLibrary LoadedLibrary::with_stem(std::string_view stem) {
  std::pair<std::string_view, std::string> search{stem, ""};
  ::dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* context) {
        auto& [start, path] = *static_cast<decltype(search)*>(context);
        const std::string_view name = last_component(object->dlpi_name);
        if (name.starts_with(start) && name.size() > start.size() &&
            contains(".-", name.substr(start.size(), 1))) {
          path = object->dlpi_name;
        }
        return path.empty() ? 0 : 1;
      },
      &search);
  return at(search.second);
}

LoadedLibrary LoadedLibrary::at(const std::string& path) {
  LoadedLibrary library;
  if (!path.empty()) library.handle_ = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return library;
}

}  // namespace keel::host
