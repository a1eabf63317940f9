#include "cli/http_server.hpp"

#include <sys/resource.h>

#include <array>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/status.hpp>
#include <list>
#include <utility>

#include "base/strings.hpp"
#include "cli/http_request.hpp"

namespace keel::cli {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

constexpr std::size_t most_connections = 256;
constexpr std::chrono::seconds time_to_ask{10}, time_to_read{10}, time_idle{120}, time_to_hang_up{1};
constexpr std::chrono::milliseconds after_a_failed_accept{50};

class Connection;
// The one that has been quiet for longest comes first.
using Connections = std::list<std::shared_ptr<Connection>>;

// NOLINTBEGIN(misc-no-recursion): each step only starts the next, which runs from the event loop.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(asio::io_context& context, tcp::socket socket, Connections& all,
             const HttpServer::Handler& handler)
      : context_(context), socket_(std::move(socket)), timer_(context), all_(all), handler_(handler) {}

  void start() {
    place_ = all_.insert(all_.end(), shared_from_this());
    error_code ignored;
    (void)socket_.set_option(tcp::no_delay(true), ignored);
    expect_request(time_to_ask);
  }

  bool is_being_answered() const { return being_answered_; }

  void close() {
    if (!socket_.is_open()) return;
    const auto self = shared_from_this();
    error_code ignored;
    (void)socket_.close(ignored);
    timer_.cancel();
    all_.erase(place_);
  }

 private:
  void allow(Clock::duration time) {
    all_.splice(all_.end(), all_, place_);
    timer_.expires_after(time);
    timer_.async_wait([self = shared_from_this()](error_code error) {
      if (!error && self->timer_.expiry() <= Clock::now()) self->close();
    });
  }

  template <class Next>
  auto then(Next next) {
    return [self = shared_from_this(), next](error_code error, std::size_t count) {
      if (error || !self->socket_.is_open()) {
        self->close();
      } else {
        next(*self, count);
      }
    };
  }

  void expect_request(Clock::duration time) {
    allow(filled_ > 0 ? time_to_ask : time);
    parse();
  }

  void read_more() {
    socket_.async_read_some(asio::buffer(input_) + filled_, then([](Connection& self, std::size_t count) {
                              // A request that has begun may not take the whole of the idle time.
                              if (self.filled_ == 0 && self.timer_.expiry() > Clock::now() + time_to_ask) {
                                self.allow(time_to_ask);
                              }
                              self.filled_ += count;
                              self.parse();
                            }));
  }

  void parse() {
    const auto request = parse_request({input_.data(), filled_});
    if (!request) {
      read_more();
      return;
    }
    only_head_ = request->only_head;
    keep_alive_ = request->keep_alive;
    switch (request->fault) {
      case Request::Fault::too_large:
        send(text_reply(431,
                        formatted("the request's header is above the limit of {} bytes", largest_header)));
        break;
      case Request::Fault::malformed: send(text_reply(400, "this is not an HTTP/1.1 request")); break;
      case Request::Fault::other_method: send(text_reply(405, "only GET and HEAD are served")); break;
      case Request::Fault::none:
        std::copy(input_.begin() + request->size, input_.begin() + filled_, input_.begin());
        filled_ -= request->size;
        ask(request->path);
    }
  }

  void ask(std::string_view path) {
    being_answered_ = true;
    timer_.expires_at(Clock::time_point::max());
    handler_(path, [self = shared_from_this()](Reply reply) mutable {
      asio::io_context& context = self->context_;
      asio::dispatch(context, [own = std::move(self), reply = std::move(reply)] { own->send(reply); });
    });
  }

  void send(const Reply& reply) {
    being_answered_ = false;
    if (!socket_.is_open()) return;
    allow(time_to_read);
    body_ = reply.body;
    const auto reason = http::obsolete_reason(http::int_to_status(reply.status));
    head_ = formatted(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nCache-Control: no-store\r\n"
        "X-Content-Type-Options: nosniff\r\n{}Connection: {}\r\n\r\n",
        reply.status, std::string_view(reason.data(), reason.size()), reply.type, body_->size(),
        reply.status == 405 ? "Allow: GET, HEAD\r\n" : "", keep_alive_ ? "keep-alive" : "close");
    const std::array<asio::const_buffer, 2> parts{asio::buffer(head_),
                                                  asio::buffer(*body_, only_head_ ? 0 : body_->size())};
    asio::async_write(socket_, parts, then([](Connection& self, std::size_t /*count*/) { self.sent(); }));
  }

  void sent() {
    body_.reset();
    if (keep_alive_) {
      expect_request(time_idle);
      return;
    }
    error_code ignored;
    (void)socket_.shutdown(tcp::socket::shutdown_send, ignored);
    allow(time_to_hang_up);
    drain();
  }

  // To close with input unread would reset the connection, and the client could lose the reply.
  void drain() {
    socket_.async_read_some(asio::buffer(input_),
                            then([](Connection& self, std::size_t /*count*/) { self.drain(); }));
  }

  asio::io_context& context_;
  tcp::socket socket_;
  asio::steady_timer timer_;
  Connections& all_;
  Connections::iterator place_;
  const HttpServer::Handler& handler_;
  std::array<char, largest_header> input_{};
  std::size_t filled_ = 0;
  std::string head_;
  std::shared_ptr<const std::string> body_;
  bool keep_alive_ = false, only_head_ = false, being_answered_ = false;
};

class BeastServer final : public HttpServer {
 public:
  Result<void> bind(std::string_view address);

  std::string url() const override {
    const tcp::endpoint own = acceptor_.local_endpoint();
    const std::string host = own.address().to_string();
    return formatted("http://{}:{}", own.address().is_v6() ? '[' + host + ']' : host, own.port());
  }

  void run(Handler handler) override {
    // The sensors' files need descriptors too.
    if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
      files.rlim_cur = files.rlim_max;
      ::setrlimit(RLIMIT_NOFILE, &files);
      limit_ = std::min<std::size_t>(most_connections, files.rlim_max / 2);
    }
    handler_ = std::move(handler);
    accept();
    context_.run();
  }

 private:
  // So clients that say nothing cannot lock the others out.
  bool drop_the_quietest() {
    for (const auto& connection : connections_) {
      if (connection->is_being_answered()) continue;
      connection->close();
      return true;
    }
    return false;
  }

  void accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (error) {
        pause_.expires_after(after_a_failed_accept);
        pause_.async_wait([this](error_code /*error*/) { accept(); });
        if (error == asio::error::no_descriptors) drop_the_quietest();
        return;
      }
      if (connections_.size() < limit_ || drop_the_quietest()) {
        std::make_shared<Connection>(context_, std::move(socket), connections_, handler_)->start();
      }
      accept();
    });
  }

  asio::io_context context_{1};
  tcp::acceptor acceptor_{context_};
  asio::steady_timer pause_{context_};
  Connections connections_;
  std::size_t limit_ = most_connections;
  Handler handler_;
};
// NOLINTEND(misc-no-recursion)

Result<void> BeastServer::bind(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  const auto port = parse_unsigned(address.substr(colon + 1));
  std::string_view host = colon == std::string_view::npos ? "" : address.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (!port || *port > 65535 || (!bracketed && contains(host, ":"))) {
    return fail("--listen takes HOST:PORT, such as 127.0.0.1:9747 or [::]:9747, not \"{}\"", address);
  }
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty() || host == "localhost") host = "127.0.0.1";

  error_code error;
  const auto found = tcp::resolver(context_).resolve(std::string(host), std::to_string(*port),
                                                     tcp::resolver::numeric_service, error);
  if (!error) (void)acceptor_.open(found.begin()->endpoint().protocol(), error);
  if (!error) (void)acceptor_.set_option(tcp::acceptor::reuse_address(true), error);
  if (!error) (void)acceptor_.bind(found.begin()->endpoint(), error);
  if (!error) (void)acceptor_.listen(tcp::acceptor::max_listen_connections, error);
  if (error) return fail("cannot listen on {}: {}", address, error.message());
  return {};
}

}  // namespace

Reply text_reply(unsigned status, std::string text) {
  Reply reply;
  reply.status = status;
  reply.body = std::make_shared<const std::string>(std::move(text) + '\n');
  return reply;
}

Result<std::unique_ptr<HttpServer>> HttpServer::listen(std::string_view address) {
  auto server = std::make_unique<BeastServer>();
  KEEL_TRY(server->bind(address));
  return server;
}

}  // namespace keel::cli
