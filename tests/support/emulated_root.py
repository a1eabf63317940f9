"""Write a synthetic sysfs tree of an AMD GPU machine; in_root.py runs a command on it.

  emulated_root.py DIR --gpus N [--model mi100|mi300x|rx7900xt] [--device-files]

It writes DIR/sys and DIR/dev. The layout follows the kernel's; the values
are invented, fixed, and different for every GPU so that a mix-up shows. GPU i
(in PCI order) draws base + i watts and is i degrees warmer than GPU 0.
"""

import argparse
import os
import struct
import sys

GIB = 1 << 30
GPUS_PER_DOMAIN = 16
MOST_GPUS = 128
MARKER = "emulated-root.txt"
NA16, NA32, NA64 = 0xFFFF, 0xFFFFFFFF, 0xFFFFFFFFFFFFFFFF
UPTIME_S = 3600
XCP_NODES_PER_GPU = 7

MODELS = {
    "mi100": {
        "name": "AMD Instinct MI100",
        "asic": "arcturus",
        "device": 0x738C,
        "subsystem": 0x0C34,
        "revision": 0x01,
        "pci_class": 0x038000,
        "gfx": 90008,
        "cus": 120,
        "engines": 8,
        "arrays": 1,
        "cu_per_array": 16,
        "simd_per_cu": 4,
        "waves": 10,
        "wave": 64,
        "xcc": 1,
        "vram": 32 * GIB,
        "vram_width": 4096,
        "watts": 34,
        "cap": 290,
        "gts": 16,
        "sclk": (300, 1502),
        "mclk": (1200,),
        "hive_size": 4,
        "server": True,
        "metrics": 3,
        "vbios": "113-D3431401-100",
        "counts_per_joule": 1,
    },
    "mi300x": {
        "name": "AMD Instinct MI300X",
        "asic": "ip discovery",
        "device": 0x74A1,
        "subsystem": 0x74A1,
        "revision": 0x00,
        "pci_class": 0x120000,
        "gfx": 90402,
        "cus": 304,
        "engines": 32,
        "arrays": 1,
        "cu_per_array": 10,
        "simd_per_cu": 4,
        "waves": 8,
        "wave": 64,
        "xcc": 8,
        "vram": 192 * GIB,
        "vram_width": 8192,
        "watts": 140,
        "cap": 750,
        "gts": 32,
        "sclk": (500, 2100),
        "mclk": (900, 1300),
        "hive_size": 8,
        "server": True,
        "metrics": 5,
        "vbios": "113-M3000100-102",
        "counts_per_joule": 1 << 16,
    },
    "rx7900xt": {
        "name": None,
        "asic": "ip discovery",
        "device": 0x744C,
        "subsystem": 0x1002,
        "revision": 0xCC,
        "pci_class": 0x030000,
        "gfx": 110000,
        "cus": 84,
        "engines": 6,
        "arrays": 2,
        "cu_per_array": 8,
        "simd_per_cu": 2,
        "waves": 16,
        "wave": 32,
        "xcc": 1,
        "vram": 20 * GIB,
        "vram_width": 320,
        "watts": 30,
        "cap": 257,
        "gts": 16,
        "sclk": (500, 2075),
        "mclk": (96, 456, 772, 1249),
        "hive_size": 0,
        "server": False,
        "metrics": 3,
        "vbios": "113-D7040100-100",
        "counts_per_joule": 0,
    },
}


class Tree:
    """Creates files and relative symlinks below one directory."""

    def __init__(self, root):
        self.root = root

    def _prepare(self, path):
        full = os.path.join(self.root, path)
        os.makedirs(os.path.dirname(full), exist_ok=True)
        return full

    def mkdir(self, path):
        os.makedirs(os.path.join(self.root, path), exist_ok=True)

    def files(self, directory, **entries):
        for name, value in entries.items():
            with open(self._prepare(f"{directory}/{name}"), "wb") as out:
                out.write(value if isinstance(value, bytes) else f"{value}\n".encode())

    def link(self, path, target):
        os.symlink(os.path.relpath(target, os.path.dirname(path)), self._prepare(path))

    def join_class(self, path, name, parent):
        self.link(f"class/{name}/{os.path.basename(path)}", path)
        self.link(f"{path}/subsystem", f"class/{name}")
        if parent:
            self.link(f"{path}/device", parent)

    def char_device(self, path, major, minor, devname, extra=""):
        self.files(
            path, dev=f"{major}:{minor}", uevent=f"MAJOR={major}\nMINOR={minor}\nDEVNAME={devname}{extra}"
        )
        self.link(f"dev/char/{major}:{minor}", path)


def properties(**pairs):
    return "\n".join(f"{key} {value}" for key, value in pairs.items())


def clock_levels(mhz):
    return "\n".join(f"{n}: {f}Mhz {'*' if n == 0 else ''}" for n, f in enumerate(mhz))


def drm_nodes_per_gpu(model):
    return 1 + XCP_NODES_PER_GPU if model["xcc"] > 1 else 1


class Gpu:
    """The identity and readings of one GPU, shared by hwmon, gpu_metrics and KFD."""

    def __init__(self, model, index, count):
        self.index = index
        self.domain = index // GPUS_PER_DOMAIN
        self.root_bus = 0x10 + 0x0C * (index % GPUS_PER_DOMAIN)
        self.bus = self.root_bus + 3
        self.numa = index * 2 // count if model["server"] else 0
        stride = drm_nodes_per_gpu(model)
        self.card = int(model["server"]) + index * stride
        self.render = 128 + index * stride
        self.kfd_id = 10000 + 1111 * index
        self.unique_id = 0x5EED00000000A000 + index
        size = model["hive_size"]
        self.hive = 0x5EED00000000B000 + index // size if size and count > 1 else 0
        self.watts = model["watts"] + index
        self.edge, self.hotspot, self.memory = 35 + index, 40 + index, 38 + index
        self.busy = index
        # A recorded RDNA3 desktop card leaves its accumulator at zero.
        self.energy = self.watts * UPTIME_S * model["counts_per_joule"]


def metrics_v1_3(model, gpu):
    """120 bytes; power is the u16 at 22, energy the u64 at 24."""
    server = model["server"]
    clocks = (model["sclk"][0], 600, model["mclk"][0]) + (NA16,) * 4
    return struct.pack(
        "<HBB 6H 3H H Q Q 7H 7H I 4H 2I 4H Q 4H Q",
        120,
        1,
        3,
        gpu.edge,
        gpu.hotspot,
        gpu.memory,
        33,
        32,
        31,
        gpu.busy,
        0,
        0,
        gpu.watts,
        gpu.energy,
        UPTIME_S * 10**9,
        *clocks,
        *clocks,
        0,
        0 if server else 850,
        16,
        model["gts"] * 10,
        NA16,
        NA32,
        NA32,
        *(NA16,) * 4,
        NA64,
        *((NA16,) * 3 if server else (768, 662, 700)),
        NA16,
        0,
    )


def metrics_v1_5(model, gpu):
    """360 bytes; power is the u16 at 10, energy the u64 at 88."""
    return struct.pack(
        "<HBB 3H H 2H 36H Q Q 2I 4H 2I 5Q 2I 16Q Q 8H 12H H 6s",
        360,
        1,
        5,
        gpu.hotspot,
        gpu.memory,
        32,
        gpu.watts,
        gpu.busy,
        0,
        *(0,) * 36,
        gpu.energy,
        UPTIME_S * 10**9,
        0,
        0,
        16,
        model["gts"] * 10,
        16,
        32,
        0,
        0,
        *(0,) * (5 + 2 + 16),
        UPTIME_S * 10**8,
        *(model["sclk"][0],) * 8,
        *(29,) * 12,
        model["mclk"][0],
        b"\xff" * 6,
    )


def add_pci(
    tree, parent, bus, vendor, device, pci_class, driver, numa, gts, slot=0, subsystem=0, revision=0, domain=0
):
    address = f"{domain:04x}:{bus:02x}:{slot:02x}.0"
    path = f"{parent}/{address}"
    alias = (
        f"pci:v{vendor:08X}d{device:08X}sv{vendor:08X}sd{subsystem:08X}"
        f"bc{pci_class >> 16:02X}sc{pci_class >> 8 & 255:02X}i{pci_class & 255:02X}"
    )
    config = struct.pack(
        "<4HI2xB29x2H16x",
        vendor,
        device,
        6,
        0,
        pci_class << 8 | revision,
        int(pci_class >> 8 == 0x0604),
        vendor,
        subsystem,
    )
    speed = f"{gts}.0 GT/s PCIe"
    tree.files(
        path,
        vendor=f"{vendor:#06x}",
        device=f"{device:#06x}",
        revision=f"{revision:#04x}",
        subsystem_vendor=f"{vendor:#06x}",
        subsystem_device=f"{subsystem:#06x}",
        config=config,
        numa_node=numa,
        irq=0,
        enable=1,
        modalias=alias,
        power_state="D0",
        local_cpulist=f"{numa * 32}-{numa * 32 + 31}",
        resource="\n".join([" ".join([f"{0:#018x}"] * 3)] * 13),
        current_link_speed=speed,
        max_link_speed=speed,
        current_link_width=16,
        max_link_width=16,
        uevent=f"DRIVER={driver}\nPCI_CLASS={pci_class:X}\nPCI_ID={vendor:04X}:{device:04X}\n"
        f"PCI_SUBSYS_ID={vendor:04X}:{subsystem:04X}\nPCI_SLOT_NAME={address}\nMODALIAS={alias}",
        **{"class": f"{pci_class:#08x}"},
    )
    tree.files(f"{path}/power", control="on", runtime_status="active")
    tree.link(f"{path}/subsystem", "bus/pci")
    tree.link(f"{path}/driver", f"bus/pci/drivers/{driver}")
    tree.link(f"bus/pci/drivers/{driver}/{address}", path)
    tree.link(f"bus/pci/devices/{address}", path)
    return path


def add_drm(tree, parent, card, render=None):
    for name, minor in ((f"card{card}", card), (f"renderD{render}", render)):
        if minor is not None:
            path = f"{parent}/drm/{name}"
            tree.char_device(path, 226, minor, f"dri/{name}", "\nDEVTYPE=drm_minor")
            tree.join_class(path, "drm", parent)


def add_hwmon(tree, parent, model, gpu):
    path = f"{parent}/hwmon/hwmon{gpu.index + 1}"
    cap = model["cap"] * 10**6
    tree.files(
        path,
        name="amdgpu",
        uevent=b"",
        power1_label="PPT",
        power1_cap=cap,
        power1_cap_default=cap,
        power1_cap_max=cap,
        power1_cap_min=0,
        freq1_label="sclk",
        freq1_input=model["sclk"][0] * 10**6,
        freq2_label="mclk",
        freq2_input=model["mclk"][0] * 10**6,
    )
    sensors = {2: ("junction", gpu.hotspot), 3: ("mem", gpu.memory)}
    if model["metrics"] == 5:  # MI300: instantaneous power only, no edge sensor, no voltage
        # The kernel hides in0_label here too, but rocm-smi 5.2.3 cannot start without it.
        tree.files(path, power1_input=gpu.watts * 10**6, in0_label="vddgfx")
    else:
        sensors[1] = ("edge", gpu.edge)
        tree.files(path, power1_average=gpu.watts * 10**6, in0_label="vddgfx", in0_input=662)
    for n, (label, celsius) in sensors.items():
        values = {
            "label": label,
            "input": celsius * 1000,
            "crit": 100000,
            "crit_hyst": -273150,
            "emergency": 105000,
        }
        tree.files(path, **{f"temp{n}_{key}": value for key, value in values.items()})
    if not model["server"]:
        tree.files(
            path,
            fan1_enable=0,
            fan1_input=850,
            fan1_min=0,
            fan1_max=3300,
            fan1_target=850,
            pwm1=66,
            pwm1_enable=2,
            pwm1_min=0,
            pwm1_max=255,
        )
    tree.join_class(path, "hwmon", parent)


def add_gpu(tree, model, gpu):
    # Root port, then the card's own switch (upstream and downstream port), then the GPU.
    path = f"devices/pci{gpu.domain:04x}:{gpu.root_bus:02x}"
    for hop, (vendor, device) in enumerate(((0x1022, 0x1483), (0x1002, 0x1478), (0x1002, 0x1479))):
        path = add_pci(
            tree,
            path,
            gpu.root_bus + hop,
            vendor,
            device,
            0x060400,
            "pcieport",
            gpu.numa,
            model["gts"],
            slot=int(hop == 0),
            domain=gpu.domain,
        )
    path = add_pci(
        tree,
        path,
        gpu.bus,
        0x1002,
        model["device"],
        model["pci_class"],
        "amdgpu",
        gpu.numa,
        model["gts"],
        subsystem=model["subsystem"],
        revision=model["revision"],
        domain=gpu.domain,
    )
    used = (10 + gpu.index) << 20
    tree.files(
        path,
        gpu_metrics={3: metrics_v1_3, 5: metrics_v1_5}[model["metrics"]](model, gpu),
        gpu_busy_percent=gpu.busy,
        mem_busy_percent=0,
        unique_id=f"{gpu.unique_id:016x}",
        vbios_version=model["vbios"],
        power_dpm_force_performance_level="auto",
        pcie_replay_count=0,
        mem_info_vram_total=model["vram"],
        mem_info_vram_used=used,
        mem_info_vram_vendor="hynix",
        mem_info_vis_vram_total=model["vram"],
        mem_info_vis_vram_used=used,
        mem_info_gtt_total=128 * GIB,
        mem_info_gtt_used=used,
        pp_dpm_sclk=clock_levels(model["sclk"]),
        pp_dpm_mclk=clock_levels(model["mclk"]),
        pp_dpm_socclk=clock_levels((600, 1000)),
        pp_dpm_fclk=clock_levels((1300, 1400)),
        pp_features="features high: 0x00000000 low: 0x00000003\nNo. Feature Bit : State\n"
        "00. DPM_GFXCLK ( 0) : enabled\n01. DPM_UCLK ( 1) : enabled",
    )
    if model["name"]:
        tree.files(
            path,
            product_name=model["name"],
            product_number="102-EMULATED-00",
            serial_number=f"EMU{gpu.index:09d}",
        )
    if gpu.hive:
        tree.files(path, xgmi_device_id=gpu.unique_id, xgmi_physical_id=gpu.index % model["hive_size"])
        tree.files(f"{path}/xgmi_hive_info", xgmi_hive_id=gpu.hive)
    add_drm(tree, path, gpu.card, gpu.render)
    add_hwmon(tree, path, model, gpu)
    if model["xcc"] > 1:
        tree.files(
            path,
            current_compute_partition="SPX",
            current_memory_partition="NPS1",
            available_compute_partition="SPX, DPX, QPX, CPX",
        )
        # The driver reserves DRM nodes for every possible partition, used or not.
        for spare in range(XCP_NODES_PER_GPU):
            name = f"amdgpu_xcp_{gpu.index * XCP_NODES_PER_GPU + spare}"
            xcp = f"devices/platform/{name}"
            tree.files(xcp, modalias=f"platform:{name}", uevent=f"MODALIAS=platform:{name}")
            tree.link(f"{xcp}/subsystem", "bus/platform")
            tree.link(f"bus/platform/devices/{name}", xcp)
            add_drm(tree, xcp, gpu.card + 1 + spare, gpu.render + 1 + spare)


KFD_KEYS = [
    "cpu_cores_count",
    "simd_count",
    "mem_banks_count",
    "caches_count",
    "io_links_count",
    "p2p_links_count",
    "cpu_core_id_base",
    "simd_id_base",
    "max_waves_per_simd",
    "lds_size_in_kb",
    "gds_size_in_kb",
    "num_gws",
    "wave_front_size",
    "array_count",
    "simd_arrays_per_engine",
    "cu_per_simd_array",
    "simd_per_cu",
    "max_slots_scratch_cu",
    "gfx_target_version",
    "vendor_id",
    "device_id",
    "location_id",
    "domain",
    "drm_render_minor",
    "hive_id",
    "num_sdma_engines",
    "num_sdma_xgmi_engines",
    "num_sdma_queues_per_engine",
    "num_cp_queues",
]
PCIE_LINK, XGMI_LINK, SOCKET_LINK = (2, 20, 32000), (11, 15, 50000), (1, 32, 0)


def add_kfd_node(tree, path, number, gpu_id, name, memory, links, **known):
    values = dict.fromkeys(KFD_KEYS, 0)
    values.update(known, mem_banks_count=1, io_links_count=len(links), max_engine_clk_ccompute=2450)
    tree.files(path, gpu_id=gpu_id, name=name, properties=properties(**values))
    tree.files(f"{path}/mem_banks/0", properties=properties(**memory))
    for empty in ("caches", "io_links", "p2p_links", "perf"):
        tree.mkdir(f"{path}/{empty}")
    for n, (peer, (kind, weight, bandwidth)) in enumerate(links):
        tree.files(
            f"{path}/io_links/{n}",
            properties=properties(
                type=kind,
                version_major=0,
                version_minor=0,
                node_from=number,
                node_to=peer,
                weight=weight,
                min_latency=0,
                max_latency=0,
                min_bandwidth=0,
                max_bandwidth=bandwidth,
                recommended_transfer_size=0,
                flags=1,
            ),
        )


def add_kfd(tree, model, gpus):
    kfd = "devices/virtual/kfd/kfd"
    tree.char_device(kfd, 235, 0, "kfd")
    tree.join_class(kfd, "kfd", None)
    tree.mkdir(f"{kfd}/proc")
    tree.files(
        f"{kfd}/topology",
        generation_id=len(gpus) + 1,
        system_properties=properties(platform_oem=0, platform_id=0, platform_rev=0),
    )
    sockets = gpus[-1].numa + 1
    for socket in range(sockets):
        links = [(other, SOCKET_LINK) for other in range(sockets) if other != socket]
        links += [(sockets + gpu.index, PCIE_LINK) for gpu in gpus if gpu.numa == socket]
        memory = {
            "heap_type": 0,
            "size_in_bytes": 256 * GIB // sockets,
            "flags": 0,
            "width": 72,
            "mem_clk_max": 3200,
        }
        add_kfd_node(
            tree,
            f"{kfd}/topology/nodes/{socket}",
            socket,
            0,
            "",
            memory,
            links,
            cpu_cores_count=32,
            cpu_core_id_base=32 * socket,
        )
    for gpu in gpus:
        number = sockets + gpu.index
        links = [(gpu.numa, PCIE_LINK)]
        links += [
            (sockets + peer.index, XGMI_LINK)
            for peer in gpus
            if gpu.hive and peer.hive == gpu.hive and peer is not gpu
        ]
        memory = {
            "heap_type": 1,
            "size_in_bytes": model["vram"],
            "flags": 0,
            "width": model["vram_width"],
            "mem_clk_max": model["mclk"][-1],
        }
        add_kfd_node(
            tree,
            f"{kfd}/topology/nodes/{number}",
            number,
            gpu.kfd_id,
            model["asic"],
            memory,
            links,
            simd_count=model["cus"] * model["simd_per_cu"],
            simd_id_base=0x80001000 + 0x200 * gpu.index,
            max_waves_per_simd=model["waves"],
            lds_size_in_kb=64,
            num_gws=64,
            wave_front_size=model["wave"],
            array_count=model["engines"] * model["arrays"],
            simd_arrays_per_engine=model["arrays"],
            cu_per_simd_array=model["cu_per_array"],
            simd_per_cu=model["simd_per_cu"],
            max_slots_scratch_cu=32,
            gfx_target_version=model["gfx"],
            vendor_id=0x1002,
            device_id=model["device"],
            location_id=gpu.bus << 8,
            domain=gpu.domain,
            drm_render_minor=gpu.render,
            hive_id=gpu.hive,
            num_sdma_engines=2,
            num_sdma_xgmi_engines=6 if gpu.hive else 0,
            num_sdma_queues_per_engine=8,
            num_cp_queues=24,
            max_engine_clk_fcompute=model["sclk"][-1],
            local_mem_size=0,
            fw_version=177,
            capability=0x2C77A280,
            debug_prop=470,
            sdma_fw_version=24,
            unique_id=gpu.unique_id,
            num_xcc=model["xcc"],
        )


def add_numa(tree, sockets):
    every = f"0-{sockets - 1}" if sockets > 1 else "0"
    tree.files("devices/system/node", online=every, possible=every, has_cpu=every, has_memory=every)
    for n in range(sockets):
        kib = (256 * GIB // sockets) >> 10
        tree.files(
            f"devices/system/node/node{n}",
            cpulist=f"{n * 32}-{n * 32 + 31}",
            cpumap=",".join("ffffffff" if k == n else "00000000" for k in reversed(range(sockets))),
            distance=" ".join("10" if k == n else "32" for k in range(sockets)),
            meminfo=f"Node {n} MemTotal: {kib} kB\nNode {n} MemFree: {kib // 2} kB",
        )


def make(directory, count, model_name="mi100", device_files=False):
    model = MODELS[model_name]
    if not 1 <= count <= MOST_GPUS:
        fail(f"--gpus must be between 1 and {MOST_GPUS}", 2)
    if os.path.lexists(directory) and (not os.path.isdir(directory) or os.listdir(directory)):
        fail(f"{directory} exists and is not an empty directory", 2)
    gpus = [Gpu(model, index, count) for index in range(count)]
    tree = Tree(os.path.join(directory, "sys"))
    tree.files("module/amdgpu", initstate="live", version="6.10.5")
    tree.files("class/drm", version="drm 1.1.0 20060810")
    tree.mkdir("devices/system/cpu")
    add_numa(tree, gpus[-1].numa + 1)
    if model["server"]:  # the management controller's display: card0, and not an AMD GPU
        add_drm(
            tree, add_pci(tree, "devices/pci0000:00", 0, 0x1A03, 0x2000, 0x030000, "ast", 0, 8, slot=2), 0
        )
    for gpu in gpus:
        add_gpu(tree, model, gpu)
    tree.link("bus/pci/drivers/amdgpu/module", "module/amdgpu")
    add_kfd(tree, model, gpus)

    top = Tree(directory)
    top.mkdir("dev")
    if device_files:
        top.files("dev", kfd=b"")
        top.files(
            "dev/dri", **{name: b"" for name in os.listdir(f"{tree.root}/class/drm") if name != "version"}
        )
    top.files(".", **{MARKER: f"synthetic root: {count} x {model_name}"})


def fail(message, status):
    print(f"emulated-root: {message}", file=sys.stderr)
    sys.exit(status)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dir", help="a new or empty directory")
    parser.add_argument("--gpus", type=int, required=True, metavar="N", help=f"1 to {MOST_GPUS}")
    parser.add_argument("--model", choices=MODELS, default="mi100")
    parser.add_argument(
        "--device-files",
        action="store_true",
        help="add empty ordinary files as /dev/kfd and /dev/dri/*, for ioctl mocks",
    )
    args = parser.parse_args()
    try:
        make(args.dir, args.gpus, args.model, args.device_files)
    except OSError as error:
        fail(str(error), 1)


if __name__ == "__main__":
    main()
