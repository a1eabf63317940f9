#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/format.hpp"

namespace keel::text {

// Writes JSON as it goes. Any bytes are safe as a string: what is not UTF-8 becomes U+FFFD.
class JsonWriter {
 public:
  // `flat` keeps a container, and all within it, on one line.
  enum class Layout : std::uint8_t { indented, flat };

  // `body` writes the members or elements.
  template <class Body>
  void object(Body body, Layout layout = Layout::indented) {
    open('{', layout);
    body();
    close('}');
  }
  template <class Body>
  void array(Body body, Layout layout = Layout::indented) {
    open('[', layout);
    body();
    close(']');
  }
  // An array with an object for each item; `members(item)` fills it.
  template <class Items, class Members>
  void objects(const Items& items, Members members, Layout layout = Layout::indented) {
    array([&] {
      for (const auto& item : items) object([&] { members(item); }, layout);
    });
  }

  JsonWriter& key(std::string_view name);
  template <class T>
  void field(std::string_view name, const T& content) {
    key(name).value(content);
  }

  void value(std::string_view text);
  void value(const char* text) { value(std::string_view(text)); }
  void value(bool truth) { literal(truth ? "true" : "false"); }
  void value(double number);
  void value(std::nullopt_t /*none*/) { literal("null"); }
  template <std::integral Integer>
  void value(Integer number) {
    literal(formatted("{}", number));
  }
  // Addresses, ids and the like, by their usual spelling.
  template <class T>
    requires requires(const T& thing) { thing.text(); }
  void value(const T& thing) {
    value(thing.text());
  }
  template <class T>
  void value(const std::optional<T>& maybe) {
    maybe ? value(*maybe) : value(std::nullopt);
  }
  template <class T>
  void value(const std::vector<T>& items) {
    array(
        [&] {
          for (const T& item : items) value(item);
        },
        Layout::flat);
  }

  // The document, ending in a line feed.
  std::string finish() { return std::move(out_ += '\n'); }

 private:
  void open(char bracket, Layout layout);
  void close(char bracket);
  void separate();
  void literal(std::string_view text);

  std::string out_;
  std::vector<Layout> open_;
  bool first_ = true;
  bool after_key_ = false;
};

}  // namespace keel::text
