#include "host/recorder.hpp"
#include "support/unit.hpp"

namespace keel::host {

constexpr std::string_view linked_tree = R"(
  [sys/devices/gpu]
  power = 34
  node10 = b
  node2 = a
  node2-x/inner = c
  [sys/class]
  card -> sys/devices/gpu
  absolute => /sys/devices
  climbing => ../../../../sys/devices
  loop => loop
)";

TEST(Trees, LinksResolveAsUnderChroot) {
  const auto tree = test::sketch(linked_tree);
  for (const char* path : {"sys/class/card/power", "sys/class/absolute/gpu/power",
                           "sys/class/climbing/gpu/power", "sys/class/card/../gpu/./power"}) {
    EXPECT_EQ(tree->number(path), 34U) << path;
  }
  EXPECT_EQ(tree->read("sys/class/loop").error(), ELOOP);
  EXPECT_EQ(tree->read("sys/class/card").error(), EISDIR);
  EXPECT_EQ(tree->link("sys/class/card").value(), "../devices/gpu");
}

TEST(Trees, ListingsAreDirectAndInNumberOrder) {
  std::vector<std::string> names;
  for (const Entry& entry : test::sketch(linked_tree)->entries("sys/class/card")) names.push_back(entry.name);
  EXPECT_THAT(names, testing::ElementsAre("node2", "power", "node10", "node2-x"));
}

TEST(Recorders, WhateverWasReadReadsTheSameFromTheArchive) {
  test::check_property([](const std::vector<std::vector<std::uint8_t>>& walks) {
    constexpr std::array names{"card", "absolute", "climbing", "gpu", "power", "..", "node2-x", "inner"};
    Recorder recorder(test::sketch(linked_tree));
    std::map<std::string, OrErrno<std::string>> answers;
    for (const auto& walk : walks) {
      std::string path = "sys/class";
      for (std::size_t i = 0; i < walk.size() % 4; ++i) {
        path += std::string("/") + names[walk[i] % names.size()];
      }
      answers.insert_or_assign(path, recorder.read(path));
    }
    const std::string tar = snapshot_as_tar(recorder.snapshot([](const auto&, auto&, bool) { return true; }));
    const Snapshot snapshot = read_snapshot(archive::source_of(tar)).value();
    const auto replayed = replay(snapshot.files, snapshot.manifest.value());
    for (const auto& [path, answer] : answers) {
      const bool same = replayed->read(path) == answer;
      RC_ASSERT(same);
    }
  });
}

}  // namespace keel::host
