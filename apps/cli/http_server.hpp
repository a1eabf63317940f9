// A small HTTP/1.1 server for GET and HEAD, on one thread.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/error.hpp"

namespace keel::cli {

struct Reply {
  unsigned status = 200;
  std::string_view type = "text/plain; charset=utf-8";  // A literal.
  std::shared_ptr<const std::string> body;
};

Reply text_reply(unsigned status, std::string text);

class HttpServer {
 public:
  // Call it once, from any thread.
  using Respond = std::function<void(Reply)>;
  // Must not block. The path has no query.
  using Handler = std::function<void(std::string_view path, Respond)>;

  // "HOST:PORT", "[IPV6]:PORT", ":PORT" or "PORT". Without a host it is loopback, and port 0 is any free one.
  static Result<std::unique_ptr<HttpServer>> listen(std::string_view address);

  HttpServer() = default;
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  virtual ~HttpServer() = default;

  virtual std::string url() const = 0;
  // Never returns.
  virtual void run(Handler handler) = 0;
};

}  // namespace keel::cli
