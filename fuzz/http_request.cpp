#include "cli/http_request.hpp"

#include "target.hpp"

void fuzz(std::string_view bytes) {
  using namespace keel::cli;
  bytes = bytes.substr(0, largest_header);
  const auto request = parse_request(bytes);
  require(request || bytes.size() < largest_header);
  if (!request) return;
  if (request->fault != Request::Fault::none) {
    require(!request->keep_alive);
    return;
  }
  require(request->size > 0 && request->size <= bytes.size());
  require(request->path.find_first_of("? \r\n") == std::string::npos);
  // What follows a request does not change it.
  const auto alone = parse_request(bytes.substr(0, request->size));
  require(alone && alone->path == request->path && alone->size == request->size);
}
