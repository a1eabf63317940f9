// What a client asks for, from the bytes that it has sent so far.
#pragma once

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace keel::cli {

inline constexpr std::size_t largest_header = 8192;

struct Request {
  enum class Fault : std::uint8_t { none, too_large, malformed, other_method };

  Fault fault = Fault::none;
  std::string path{};    // Without the query.
  std::size_t size = 0;  // The next request begins there.
  bool only_head = false, keep_alive = false;
};

// Nothing while more bytes are needed.
inline std::optional<Request> parse_request(std::string_view bytes) {
  namespace http = boost::beast::http;
  if (bytes.empty()) return std::nullopt;
  http::request_parser<http::empty_body> parser;
  boost::system::error_code error;
  const std::size_t size = parser.put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
  if (error == http::error::need_more && bytes.size() < largest_header) return std::nullopt;
  if (error == http::error::need_more || error == http::error::header_limit) {
    return Request{Request::Fault::too_large};
  }
  if (error) return Request{Request::Fault::malformed};

  const auto& header = parser.get();
  const bool only_head = header.method() == http::verb::head;
  if (!only_head && header.method() != http::verb::get) return Request{Request::Fault::other_method};
  const std::string_view target(header.target().data(), header.target().size());
  // A body is not read, so nothing can follow one.
  return Request{Request::Fault::none, std::string(target.substr(0, target.find('?'))), size, only_head,
                 parser.is_done() && header.keep_alive()};
}

}  // namespace keel::cli
