#include "text/anonymizer.hpp"

#include <algorithm>

#include "base/strings.hpp"
#include "text/phrase_finder.hpp"

namespace keel::text {
namespace {

bool is_in_a_name(char c) {
  return is_letter_or_digit(c) || c == '_' || c == '-' || c == '.' || (c & 0x80) != 0;
}

std::string_view name_at_start(std::string_view text) {
  text =
      text.substr(0, static_cast<std::size_t>(std::ranges::find_if_not(text, is_in_a_name) - text.begin()));
  return text.substr(0, text.find_last_not_of('.') + 1);
}

std::string_view name_at_end(std::string_view text) {
  std::size_t begin = text.size();
  while (begin > 0 && is_in_a_name(text[begin - 1])) --begin;
  return text.substr(begin);
}

bool consists_of(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

bool has_any_start(std::string_view text, std::string_view starts) {
  return std::ranges::any_of(split(starts, ' '),
                             [&](std::string_view start) { return text.starts_with(start); });
}

bool is_ip_address(std::string_view name) {
  const auto parts = split(name, '.');
  return parts.size() == 4 && std::ranges::all_of(parts, [](std::string_view part) {
           return parse_unsigned(part).value_or(256) < 256;
         });
}

bool is_uuid(std::string_view name) {
  if (has_any_start(name, "GPU- MIG-")) {
    name.remove_prefix(4);
  } else if (name.size() != 36) {
    return false;
  }
  return name.size() >= 16 && consists_of(name, "0123456789abcdefABCDEF-");
}

// IPv6 and Ethernet. A PCI address and a time have two colons.
std::size_t length_of_colon_address(std::string_view text) {
  const std::string_view run =
      text.substr(0, text.substr(0, 48).find_first_not_of("0123456789abcdefABCDEF:"));
  const bool is_whole = run.size() == text.size() || !is_letter(text[run.size()]);
  const bool fits = std::ranges::count(run, ':') >= 5 ||
                    (contains(run, "::") && run.size() >= 7 && std::ranges::any_of(run, is_digit));
  return is_whole && fits ? run.size() : 0;
}

bool names_a_secret(std::string_view name) {
  const std::string lowered = lower_case(name);
  return std::ranges::any_of(split("token secret password passwd _key -key apikey bearer", ' '),
                             [&](std::string_view end) { return lowered.ends_with(end); });
}

}  // namespace

void Anonymizer::add_name(std::string_view name) {
  // These are what a reader needs, and name nobody.
  const auto common = split(
      "root user host ubuntu debian fedora arch linux localhost rocm amd nvidia gpu video render docker vm "
      "lxc wsl",
      ' ');
  if (name.size() >= 2 && std::ranges::any_of(name, [](char c) { return !is_digit(c); }) &&
      std::ranges::count(common, lower_case(name)) == 0) {
    names_.emplace(name);
  }
}

void Anonymizer::learn(std::string_view line) {
  for (const std::string_view folder : {"/home/", "/homes/", "/home1/", "/home2/", "/people/", "/Users/",
                                        "/users/", "\\Users\\", "/scratch/", "/media/"}) {
    for (std::size_t at = line.find(folder); at != std::string_view::npos; at = line.find(folder, at + 1)) {
      add_name(name_at_start(line.substr(at + folder.size())));
    }
  }
  for (std::size_t at = line.find('@'); at != std::string_view::npos; at = line.find('@', at + 1)) {
    const std::string_view after = name_at_start(line.substr(at + 1));
    if (has_any_start(after, "ROCR_ hip_ GLIBC CXXABI amd_comgr sha256")) {
      continue;  // A symbol's version, an image's digest.
    }
    add_name(name_at_end(line.substr(0, at)));
    add_name(after);
  }
  for (const std::string_view words : {" is not member of", " is member of"}) {
    if (const std::size_t at = line.find(words); at != std::string_view::npos) {
      add_name(name_at_end(line.substr(0, at)));
    }
  }
  // "uid=1000(ann) gid=1000(ann)", and the user in "https://ann:secret@host".
  for (const std::string_view start : {"uid=", "gid=", "://"}) {
    for (std::size_t at = line.find(start); at != std::string_view::npos; at = line.find(start, at + 1)) {
      std::string_view rest = line.substr(at + start.size());
      rest = rest.substr(0, rest.find_first_of(" /"));
      if (start != "://") take_until(rest, '(');
      if (start != "://" || contains(rest, "@")) add_name(name_at_start(rest));
    }
  }
  // NCCL begins a line with "host:pid:tid [0]".
  if (const std::string_view first = name_at_start(line);
      contains(line, " NCCL ") && line.substr(first.size()).starts_with(':')) {
    add_name(first);
  }
}

std::string Anonymizer::operator()(std::string_view line) const {
  std::string out;
  while (!line.empty()) {
    const std::string_view name = name_at_start(line);
    const std::size_t address = name.empty() ? 0 : length_of_colon_address(line);
    line.remove_prefix(std::max(address, name.size()));
    if (name.empty()) {
      out += line.front();
      line.remove_prefix(1);
    } else if (address > 0 || is_ip_address(name)) {
      out += "ADDRESS";
    } else if (is_uuid(name)) {
      out += "UUID";
    } else if (name.size() >= 20 && has_any_start(name, "hf_ ghp_ gho_ github_pat_ sk- AKIA glpat- xoxb-")) {
      out += "SECRET";
    } else if (names_a_secret(name) &&
               (line.starts_with('=') || line.starts_with(": ") ||
                (line.starts_with(' ') && (name.starts_with("--") || name == "Bearer")))) {
      out.append(name).append(line.starts_with('=') ? "=SECRET" : " SECRET");
      line.remove_prefix(std::min(line.find(' ', 2), line.size()));
    } else if (names_a_secret(name) && (line.starts_with("\":") || line.starts_with("':"))) {
      out.append(name).append(line.substr(0, 2)).append(" SECRET");
      line.remove_prefix(std::min(line.find_first_of(",}", 2), line.size()));
    } else if (names_.contains(name)) {
      out += "NAME";
    } else {
      // "alice-train.log"
      const std::string_view first = name.substr(0, name.find_first_of("-_."));
      out.append(names_.contains(first) ? "NAME" : first).append(name.substr(first.size()));
    }
  }
  return out;
}

}  // namespace keel::text
