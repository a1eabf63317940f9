#include "text/paste.hpp"

#include "support/unit.hpp"
#include "text/printable.hpp"

namespace keel::text {
namespace {

TEST(Paste, DecodesWhatWindowsSaves) {
  using namespace std::string_view_literals;
  EXPECT_EQ(clean_paste("\xef\xbb\xbfone\r\ntwo\rthree"), "one\ntwo\nthree\n");
  EXPECT_EQ(clean_paste("\xff\xfeo\0k\0\x3d\xd8\x00\xde"sv), "ok\U0001f600\n");
  EXPECT_EQ(clean_paste("\xfe\xff\0o\0k\xd8\x3d"sv), "ok\ufffd\n");
  EXPECT_EQ(clean_paste("n\0o\0 \0m\0a\0r\0k\0"sv), "no mark\n");
  EXPECT_EQ(clean_paste("caf\xe9\xa0noir"), "caf\u00e9 noir\n");
}

TEST(Paste, DropsTerminalCodes) {
  EXPECT_EQ(clean_paste("\x1b[01;31m\x1b[Kred\x1b(B\x1b[m \x1b]0;title\aplain ^[[0mtext"),
            "red plain text\n");
  EXPECT_EQ(clean_paste("cut\x1b[\nnext"), "cut[\nnext\n");
}

TEST(Paste, DropsQuotingAndMarkup) {
  EXPECT_EQ(clean_paste("> >> a\n&gt;   b\n```log\n`c` **d** \\[e\\]\n~~~\n"), "a\n  b\n\nc d [e]\n\n");
  EXPECT_EQ(clean_paste("<pre>a&nbsp;&#43;&#x2d;<br/>b</pre>\n[code=text]c[/code]"), "a +-\nb\nc\n");
  EXPECT_EQ(clean_paste("32bit\u2212 \u201cq\u201d\u200b"), "32bit- \"q\"\n");
  EXPECT_EQ(clean_paste("secondary=3D01, sub=\nordinate"), "secondary=01, subordinate\n");
}

TEST(Paste, KeepsWhatProgramsPrint) {
  for (const std::string line : {"Capabilities: <access denied>", "| \\-00.1  [AMD/ATI] <PERR- a && b",
                                 "DC=20 x=", "\t[drm] {a} <?>"}) {
    EXPECT_EQ(clean_paste(line), line + '\n');
  }
}

TEST(Paste, LinesKnowTheirNumberAndIndent) {
  const auto lines = lines_of("a\n\n \n \tb \n");
  ASSERT_EQ(lines.size(), 3U);
  EXPECT_EQ(std::tuple(lines[2].number, lines[2].indent, lines[2].text), std::tuple(4U, 8U, "b"));
}

TEST(Paste, AnyBytesBecomeUtf8WithoutControls) {
  test::check_property([](const std::string& bytes) {
    const std::string cleaned = clean_paste(bytes);
    for (std::string_view rest = cleaned; !rest.empty();) {
      const auto character = take_character(rest);
      RC_ASSERT(character && (!is_control(*character) || *character == '\n' || *character == '\t'));
    }
  });
}

}  // namespace
}  // namespace keel::text
