#include "doctor/values.hpp"

#include <algorithm>

#include "base/strings.hpp"
#include "catalog/release.hpp"
#include "doctor/text_gpus.hpp"

namespace keel::doctor {
namespace {

using Value = std::optional<std::string>;

constexpr std::string_view decimal_digits = "0123456789";

std::string_view skipping(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

std::string_view leading(std::string_view text, std::string_view characters) {
  return text.substr(0, text.find_first_not_of(characters));
}

std::string_view trailing(std::string_view text, std::string_view characters) {
  return text.substr(text.find_last_not_of(characters) + 1);
}

bool is_name_character(char c) { return text::is_letter_or_digit(c) || contains("._+-", {&c, 1}); }

std::string_view leading_name(std::string_view text) {
  return text.substr(
      0, static_cast<std::size_t>(std::ranges::find_if_not(text, is_name_character) - text.begin()));
}

Value if_any(std::string_view text) { return text.empty() ? std::nullopt : Value(text); }

Value target_in(const Occurrence& found) {
  for (const std::string_view part : {found.after, found.before}) {
    if (const auto targets = targets_in(part); !targets.empty()) return targets.front();
  }
  return "";
}

// The last name of a shared library before the phrase.
Value library_in(const Occurrence& found) {
  const std::string_view text = contains(found.before, ".so") ? found.before : found.earlier;
  std::size_t begin = text.rfind(".so");
  if (begin == std::string_view::npos || text.size() - begin > 24) return std::nullopt;
  while (begin > 0 && is_name_character(text[begin - 1])) --begin;
  return std::string(leading_name(text.substr(begin)));
}

Value library_after(const Occurrence& found, std::size_t reach) {
  const std::size_t end = found.after.substr(0, reach).find(".so");
  if (end == std::string_view::npos) return std::nullopt;
  std::size_t begin = end;
  while (begin > 0 && is_name_character(found.after[begin - 1])) --begin;
  return std::string(leading_name(found.after.substr(begin)));
}

// Of `ls -l`, after the mode: "1 root render 235, 0".
Value group_in(const Occurrence& found) {
  const auto words = split(skipping(found.after, "-+."), ' ');
  const bool is_for_group = found.phrase.size() > 3;  // The phrase is "crw" or "crw-rw".
  if (words.size() < 3 || found.after.starts_with("-rw") ||
      (!is_for_group && !found.after.starts_with("---"))) {
    return std::nullopt;
  }
  return if_any(is_for_group ? leading_name(words[2]) : "root");
}

Value firmware_in(const Occurrence& found) {
  for (const std::string_view folder : {"amdgpu/", "nvidia/"}) {
    if (const std::size_t at = found.after.find(folder); at != std::string_view::npos) {
      const std::string_view path = found.after.substr(at);
      return std::string(path.substr(0, path.find_first_of(" \"'")));
    }
  }
  return "";
}

// PyTorch's "2.5.1+rocm6.2".
Value build_in(const Occurrence& found) {
  if (!found.before.ends_with('+')) return std::nullopt;
  return lower_case(concatenated({found.phrase, leading(found.after, "0123456789.")}));
}

Value version_in(const Occurrence& found) {
  const std::string_view version = leading(skipping(found.after, " \t:=-v"), "0123456789.");
  const auto numbers = split(version, '.');
  // "ROCm 5 and later" names no release, and HIP's third number counts builds.
  if (numbers.size() < 2 || parse_unsigned(numbers[0]).value_or(99) > 20) return std::nullopt;
  const bool has_patch = numbers.size() > 2 && numbers[2].size() <= 2;
  return formatted("{}.{}{}{}", numbers[0], numbers[1], has_patch ? "." : "", has_patch ? numbers[2] : "");
}

// NAME=1, NAME: "1", environ["NAME"] = "1", and `echo $NAME` with its answer.
Value setting_in(const Occurrence& found) {
  std::string name(found.phrase);
  std::erase_if(name, [](char c) { return c != '_' && !text::is_letter_or_digit(c); });
  std::string_view rest = found.after;
  const std::string_view node = rest.starts_with('_') ? leading(rest, "_0123456789") : "";
  name += node;
  rest = skipping(rest.substr(node.size()), "\"']");
  if (rest.starts_with(" =") || (rest.starts_with("  ") && skipping(rest, " ").starts_with(':'))) {
    rest = skipping(rest, " ");
  }
  if (found.before.ends_with("echo $") && rest.empty()) {
    const std::string_view answer = leading(skipping(found.later, "\n"), "0123456789.,");
    return answer.empty() ? std::nullopt : Value(formatted("{}={}", name, answer));
  }
  if (!rest.starts_with('=') && !rest.starts_with(':')) return std::nullopt;
  const bool says_empty =
      rest.starts_with("=\"\"") || rest.starts_with("=''") || rest.starts_with(formatted("=${{{}:-}}", name));
  rest =
      skipping(rest.substr(1), rest.substr(1).starts_with(' ') && !skipping(rest.substr(1), " \"'").empty() &&
                                       text::is_digit(skipping(rest.substr(1), " \"'")[0])
                                   ? " \"'"
                                   : "\"'");
  std::string_view value = rest.substr(0, rest.find_first_of(" \t\"')]};"));
  while (value.ends_with('.') || value.ends_with(',')) value.remove_suffix(1);
  // Programs print an unset variable as empty, and people write placeholders.
  const bool is_real = !value.empty() && (text::is_digit(value[0]) || value == "-1" ||
                                          value.starts_with("GPU-") || value.starts_with("gfx"));
  if (!says_empty && (!is_real || value.ends_with('x'))) return std::nullopt;
  return formatted("{}={}", name, says_empty ? "" : value.substr(0, 100));
}

Value hex_in(const Occurrence& found) {
  const std::size_t at = found.later.substr(0, 60).find("0x");
  if (at == std::string_view::npos) return std::nullopt;
  const auto number = parse_hex(leading(found.later.substr(at + 2), "0123456789abcdefABCDEF"));
  return number ? Value(formatted("{:#x}", *number)) : std::nullopt;
}

Value number_in(const Occurrence& found) {
  std::string_view rest = skipping(found.later, " \t:='\")");
  if (rest.starts_with('(')) take_until(rest, ')');  // A unit.
  return if_any(leading(skipping(rest, " \t\n:=+"), "0123456789."));
}

// "(PCI:0000:3b:00): 79, pid=..."
Value xid_in(const Occurrence& found) {
  std::string_view rest = found.later.substr(0, 60);
  take_until(rest, ')');
  return if_any(leading(skipping(rest, ": \n"), decimal_digits));
}

// "Width x4 (downgraded)". A lower speed is only the link at rest.
Value width_in(const Occurrence& found) {
  const std::string_view before = found.before.substr(0, found.before.find_last_not_of("( ") + 1);
  const std::string_view lanes = trailing(before, decimal_digits);
  return before.substr(0, before.size() - lanes.size()).ends_with("Width x") ? if_any(lanes) : std::nullopt;
}

// DKMS names the module after its failure, in the path of the log.
Value gpu_module_in(const Occurrence& found) {
  constexpr std::string_view folder = "/lib/dkms/";
  const std::size_t at = found.later.find(folder);
  const std::string_view name =
      at == std::string_view::npos ? "amdgpu" : found.later.substr(at + folder.size());
  return name.starts_with("amd") || name.starts_with("nvidia") || name.starts_with("rock") ? Value("")
                                                                                           : std::nullopt;
}

// A card without a bridge has all its links inactive.
Value link_beside_active(const Occurrence& found) {
  const std::size_t start = found.earlier.rfind("GPU ");
  return contains(found.earlier.substr(start == std::string_view::npos ? 0 : start), "GB/s") ||
                 contains(found.later.substr(0, found.later.find("GPU ")), "GB/s")
             ? Value("")
             : std::nullopt;
}

}  // namespace

std::optional<std::string> value_in(std::string_view kind, const Occurrence& found) {
  if (kind.empty() || kind.starts_with('=')) return std::string(skipping(kind, "="));
  if (kind == "target") return target_in(found);
  if (kind == "targets") return if_any(join(targets_in(found.later), ","));
  if (kind == "library") return library_in(found);
  if (kind == "library_after") return library_after(found, 200);
  if (kind == "library_next") return library_after(found, 32);
  if (kind == "bare_xid") return if_any(leading(skipping(found.after, " :"), decimal_digits));
  if (kind == "gpu_module") return gpu_module_in(found);
  if (kind == "beside_active") return link_beside_active(found);
  if (kind == "group") return group_in(found);
  if (kind == "before_colon") return found.after.starts_with(':') ? Value("") : std::nullopt;
  if (kind == "rest") return std::string(found.after);
  if (kind == "commented") return contains(found.before, "#") ? Value("") : std::nullopt;
  if (kind == "file") return firmware_in(found);
  if (kind == "build") return build_in(found);
  if (kind == "version") return version_in(found);
  if (kind == "setting") return setting_in(found);
  if (kind == "hex") return hex_in(found);
  if (kind == "number") return number_in(found);
  if (kind == "xid") return xid_in(found);
  if (kind == "width") return width_in(found);
  if (kind == "word") return std::string(leading_name(skipping(found.after, " \"")));
  if (kind == "number_before") return if_any(trailing(trim(found.before), decimal_digits));
  if (kind == "last_number") return if_any(trailing(found.after, decimal_digits));
  return std::nullopt;
}

}  // namespace keel::doctor
