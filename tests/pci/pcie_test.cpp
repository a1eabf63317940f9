#include "machine/pcie.hpp"

#include <atomic>
#include <thread>

#include "catalog/embedded.hpp"
#include "catalog/platforms.hpp"
#include "catalog/tsv.hpp"
#include "host/recorder.hpp"
#include "pci/config_space.hpp"
#include "pci/lspci.hpp"
#include "pci/lspci_fields.hpp"
#include "pci/sysfs_topology.hpp"
#include "support/unit.hpp"

namespace keel::pci {
namespace {

PciAddress address_of_text(std::string_view text) { return PciAddress::parse(text).value(); }

std::string config_with(std::initializer_list<std::pair<std::size_t, std::uint32_t>> words) {
  std::string bytes(4096, '\0');
  const auto put = [&](std::size_t at, std::uint32_t word) {
    for (std::size_t i = 0; i < 4; ++i) bytes[at + i] = static_cast<char>(word >> (8 * i));
  };
  put(0, 0x4c018086);
  put(4, 0x00100000);
  put(0x34, 0x40);
  for (const auto& [at, word] : words) put(at, word);
  return bytes;
}

Topology topology_of_text(std::string_view text) { return read_lspci(text::lines_of(text)).topology; }

TEST(ConfigSpace, EveryCutGivesLessButNothingElse) {
  const std::string whole = config_with({{0x40, 0x00420010}, {0x64, 0x180}});
  for (std::size_t size = 0; size <= 256; ++size) {
    const Registers bits = decode_config(whole.substr(0, size)).registers;
    EXPECT_EQ(bits.completes_64, size >= 0x68 ? Flag(true) : std::nullopt) << size;
    EXPECT_NE(bits.type, PortType::conventional) << size;
  }
}

TEST(ConfigSpace, RingsOfCapabilitiesEnd) {
  EXPECT_FALSE(decode_config(config_with({{0x40, 0x4001}})).registers.type);
  EXPECT_FALSE(decode_config(config_with({{0x40, 0x00420010}, {0x100, 0x10010001}})).registers.resizable_bar);
}

TEST(ConfigSpace, ADeviceThatIsGoneSaysNothing) {
  const Device device = decode_config(std::string(4096, '\xff'));
  EXPECT_FALSE(device.id || device.registers.has_atomics_bits() || device.virtual_function);
}

TEST(ConfigSpace, BlankingStaysInsideACutSpace) {
  std::string bytes = config_with({{0x100, 0x00010003}, {0x104, 0x11223344}}).substr(0, 0x106);
  blank_serial_numbers(bytes);
  EXPECT_EQ(bytes.substr(0x104), std::string(2, '\0'));
}

TEST(Walk, EachKindOfPortHasItsOwnRule) {
  for (unsigned bits = 0; bits < 16; ++bits) {
    Device port;
    port.registers.set_device_capabilities_2((bits & 7U) << 6U);
    port.registers.set_device_control_2((bits & 8U) << 4U);
    EXPECT_EQ(judge_port(port, PortType::root).passes, answer_of((bits & 6U) == 6));
    EXPECT_EQ(judge_port(port, PortType::upstream).passes, answer_of((bits & 9U) == 1));
    EXPECT_EQ(judge_port(port, PortType::downstream).passes, answer_of((bits & 1U) == 1));
    EXPECT_EQ(judge_port(port, PortType::other_bridge).passes, Answer::yes);
    const Answer either = judge_port(port, std::nullopt).passes;
    for (const PortType type : {PortType::root, PortType::upstream, PortType::downstream}) {
      EXPECT_THAT(either, testing::AnyOf(Answer::unknown, judge_port(port, type).passes));
    }
  }
}

TEST(Walk, AGapHidesAYesButNotANo) {
  for (const auto& [bits, answer] :
       {std::pair{"32bit+ 64bit+", Answer::unknown}, std::pair{"32bit- 64bit-", Answer::no}}) {
    const Topology topology = topology_of_text(formatted(
        "00:01.0 PCI bridge: x\n Bus: primary=00, secondary=01, subordinate=03\n AtomicOpsCap: Routing- {}\n"
        "03:00.0 0300: 1002:744c\n",
        bits));
    const Path path = walk(topology, *topology.find(address_of_text("03:00.0")));
    EXPECT_EQ(path.atomics, answer);
    EXPECT_FALSE(path.whole());
  }
}

TEST(Walk, ABridgeThatLeadsBackIsNoParent) {
  const Topology topology =
      topology_of_text("05:00.0 PCI bridge: x\n Bus: primary=05, secondary=05, subordinate=09\n");
  EXPECT_THAT(walk(topology, topology.devices().begin()->second).hops, testing::IsEmpty());
}

TEST(LspciTree, ReadsSeveralRootsAndOldBrackets) {
  const Topology topology = topology_of_text(
      "-+-[0001:80]-+-02.0-[0001:81]--+-00.0\n"
      " |           |                 \\-00.1\n"
      " |           \\-03.0-[82]--\n"
      " \\-[0000:00]---1c.0-[01-02]----00.0-[02]----04.0\n");
  std::vector<std::string> found;
  for (const auto& [address, device] : topology.devices()) found.push_back(address.text());
  EXPECT_THAT(found, testing::ElementsAre("0000:00:1c.0", "0000:01:00.0", "0000:02:04.0", "0001:80:02.0",
                                          "0001:80:03.0", "0001:81:00.0", "0001:81:00.1"));
  EXPECT_TRUE(topology.on_root_bus(address_of_text("0001:80:02.0")));
}

TEST(LspciTree, GoesByColumnsWhereBarsWereRubbedOut) {
  const Topology topology = topology_of_text(
      "-[0000:00]-+-01.0-[01]--+-00.0\n"
      "                        \\-00.1\n");
  EXPECT_NE(topology.find(address_of_text("01:00.1")), nullptr);
}

TEST(LspciFields, TheWidthOfAnInterruptIsNotThatOfAnAtomic) {
  const Registers bits = read_fields("AtomicOpsCap:Routing+Capabilities:[a0]MSI:Enable+64bit+").registers;
  EXPECT_EQ(bits.routes, true);
  EXPECT_FALSE(bits.completes_64);
}

TEST(Platforms, EveryChoiceOfPortsPicksSome) {
  catalog::Rows rows(catalog::platforms());
  for (const catalog::Platform& platform : catalog::all_platforms()) {
    rows.next();
    EXPECT_GE(platform.ports.size(), split(rows["ports"], ',').size()) << platform.name;
  }
}

// Holds every read of one file until it is released.
class HostWithHungFile final : public host::Host {
 public:
  HostWithHungFile(std::shared_ptr<Host> inner, std::string path)
      : inner_(std::move(inner)), path_(std::move(path)) {}

  host::Origin origin() const override { return inner_->origin(); }
  OrErrno<std::vector<host::Entry>> list(std::string_view path) override { return inner_->list(path); }
  OrErrno<std::string> link(std::string_view path) override { return inner_->link(path); }
  OrErrno<host::Kind> kind(std::string_view path) override { return inner_->kind(path); }
  OrErrno<std::string> read(std::string_view path) override {
    if (path == path_) released_.wait(false);
    return inner_->read(path);
  }
  void release() {
    released_ = true;
    released_.notify_all();
  }

 private:
  std::shared_ptr<Host> inner_;
  std::string path_;
  std::atomic<bool> released_{false};
};

TEST(SysfsTopology, AHungDeviceCostsOnlyItselfAlsoInASnapshot) {
  const std::string port = "sys/devices/pci0000:00/0000:00:01.0";
  const std::string gpu = port + "/0000:01:00.0";
  const auto hung = std::make_shared<HostWithHungFile>(
      test::sketch(
          formatted("[{}]\ncurrent_link_width = 8\n[{}]\ncurrent_link_width = 8\nconfig = x\n", port, gpu)),
      gpu + "/config");
  const auto recorder = std::make_shared<host::Recorder>(hung);
  const std::vector<SysfsDevice> devices{{address_of_text("01:00.0"), gpu, {}, {}, {}}};
  const Topology live = read_topology(recorder, devices, std::chrono::milliseconds(300));
  const auto snapshot = recorder->snapshot([](const std::string&, host::Tree::Node&, bool) { return true; });
  hung->release();
  while (jobs_are_stuck()) std::this_thread::yield();
  for (const Topology& topology :
       {live, read_topology(replay(snapshot.files, snapshot.manifest.value()), devices, std::nullopt)}) {
    EXPECT_EQ(topology.find(address_of_text("00:01.0"))->registers.link.width, 8U);
    EXPECT_EQ(topology.find(address_of_text("01:00.0"))->access, Access::timed_out);
    EXPECT_FALSE(topology.find(address_of_text("01:00.0"))->registers.link);
  }
}

TEST(PcieRules, NvmlStandsInForSysfs) {
  machine::PcieFacts facts;
  for (const char* address : {"01:00.0", "02:00.0", "03:00.0"}) {
    machine::PcieGpu& gpu = facts.gpus.emplace_back();
    gpu.vendor = gpu::Vendor::nvidia;
    gpu.address = address_of_text(address);
    gpu.driver = "nvidia";
  }
  gpu::Connections& first = facts.gpus[0].connections;
  first.pcie_generation = first.pcie_max_generation = 5;
  first.pcie_width = 8;
  first.pcie_max_width = 16;
  first.switch_links = facts.gpus[1].connections.switch_links = 18;
  first.peers[address_of_text("03:00.0")].peer_to_peer = false;
  const machine::PcieSurvey survey = survey_pcie(facts);
  EXPECT_EQ(survey.gpus[0].link.source, "nvml");
  EXPECT_EQ(survey.gpus[0].link.narrowed(), true);
  ASSERT_EQ(survey.peers.size(), 3U);
  EXPECT_EQ(survey.peers[0].why, "nvlink");
  EXPECT_EQ(survey.peers[1].answer, Answer::no);
  EXPECT_EQ(survey.peers[2].answer, Answer::unknown);
  EXPECT_EQ(survey.all_well, Answer::yes);
}

}  // namespace
}  // namespace keel::pci
