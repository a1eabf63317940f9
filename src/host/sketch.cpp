#include "host/sketch.hpp"

#include "base/strings.hpp"

namespace keel::host {
namespace {

std::optional<std::string> bytes_from_hex(std::string_view words) {
  std::string bytes;
  for (std::string_view word = take_word(words); !word.empty(); word = take_word(words)) {
    for (; !word.empty(); word.remove_prefix(2)) {
      const auto byte = parse_hex(word.substr(0, 2));
      if (!byte || word.size() < 2) return std::nullopt;
      bytes += static_cast<char>(*byte);
    }
  }
  return bytes;
}

std::optional<Tree::Node> sketched_node(std::string_view path, std::string_view sign,
                                        std::string_view value) {
  if (sign == "->") return Tree::Node{Kind::link, relative_target(path, value)};
  if (sign == "=>") return Tree::Node{Kind::link, std::string(value)};
  if (sign == "=x") {
    auto bytes = bytes_from_hex(value);
    return bytes ? std::optional(Tree::Node{Kind::file, std::move(*bytes)}) : std::nullopt;
  }
  if (sign != "=") return std::nullopt;
  std::string lines = formatted("{}\n", value);
  for (std::size_t at = lines.find(" | "); at != std::string::npos; at = lines.find(" | ", at)) {
    lines.replace(at, 3, "\n");
  }
  return Tree::Node{Kind::file, lines};
}

}  // namespace

Result<std::shared_ptr<Tree>> tree_from_sketch(std::string_view sketch, Origin origin) {
  auto tree = std::make_shared<Tree>(origin);
  std::string folder;
  for (int number = 1; !sketch.empty(); ++number) {
    std::string_view line = trim(take_until(sketch, '\n'));
    if (line.empty() || line.starts_with('#')) continue;
    std::optional<Tree::Node> node = Tree::Node{};
    std::string path;
    if (line.starts_with('[') && line.ends_with(']')) {
      path = folder = line.substr(1, line.size() - 2);
    } else {
      path = formatted("{}{}{}", folder, folder.empty() ? "" : "/", take_word(line));
      const std::string_view sign = take_word(line);
      node = sketched_node(path, sign, trim(line));
    }
    if (!node || !tree->add(path, std::move(*node))) return fail("line {} of the sketch is wrong", number);
  }
  return tree;
}

}  // namespace keel::host
