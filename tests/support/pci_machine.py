"""Invented PCI trees, as configuration space, as lspci's hex dump and as sysfs."""

from __future__ import annotations

import struct
from dataclasses import dataclass

from support.harness import link, write

ENDPOINT, LEGACY, ROOT, UPSTREAM, DOWNSTREAM, TO_PCI = 0, 1, 4, 5, 6, 7
ROUTES, COMPLETES_32, COMPLETES_64 = 0x40, 0x80, 0x100
COMPLETES = COMPLETES_32 | COMPLETES_64
REQUESTER, EGRESS_BLOCKED = 0x40, 0x80
MIB, GIB = 1 << 20, 1 << 30
SERIAL, VPD = b"S3RIALN0", b"VPD!"
SPEEDS = {1: "2.5", 2: "5.0", 3: "8.0", 4: "16.0", 5: "32.0"}


@dataclass
class Device:
    id: str
    kind: int | None  # None is conventional PCI.
    slot: str = "00.0"
    capabilities: int = 0
    control: int = 0
    below: tuple[Device, ...] = ()
    pci_class: int = 0x0604
    link: tuple[int, int] = (4, 16)
    link_max: tuple[int, int] = (4, 16)
    version: int = 2
    redirects: bool = False
    bar: int = 0
    vram: int = 0
    driver: str = "pcieport"
    kfd_flags: int | None = None
    # Set by Machine.
    address: str = ""
    path: str = ""
    buses: tuple[int, int] = (0, 0)

    def config(self):
        data = bytearray(4096)
        vendor, model = (int(part, 16) for part in self.id.split(":"))
        struct.pack_into("<4HI", data, 0, vendor, model, 7, 0x10, self.pci_class << 16)
        if self.pci_class == 0x0604:
            data[0x0E] = 1
            data[0x18:0x1B] = bytes([int(self.address[5:7], 16), *self.buses])
        else:
            struct.pack_into("<I", data, 0x10, 0xC000000C)
        data[0x34] = 0x40
        struct.pack_into("<BBH4s", data, 0x40, 0x03, 0 if self.kind is None else 0x50, 0, VPD)
        if self.kind is None:
            return bytes(data[:256])
        struct.pack_into("<BBH", data, 0x50, 0x10, 0, self.kind << 4 | self.version)
        struct.pack_into(
            "<I2xH", data, 0x5C, self.link_max[1] << 4 | self.link_max[0], self.link[1] << 4 | self.link[0]
        )
        struct.pack_into("<IH", data, 0x74, self.capabilities, self.control)
        struct.pack_into("<I8s", data, 0x100, 0x110 << 20 | 0x10003, SERIAL)
        struct.pack_into(
            "<IHH", data, 0x110, (0x120 << 20 if self.bar else 0) | 0x1000D, 0x1F, 0x0C * self.redirects
        )
        if self.bar:
            sizes = (2 << (self.vram // MIB - 1).bit_length()) - 256
            struct.pack_into(
                "<3I", data, 0x120, 0x10015, sizes << 4, (self.bar // MIB).bit_length() - 1 << 8 | 0x20
            )
        return bytes(data)


def root(*below, id="1022:1483", slot="01.0", capabilities=COMPLETES, **more):
    return Device(id, ROOT, slot, capabilities, below=below, **more)


def switch(*below, id="10b5:8748", down_id=None, up=ROUTES, down=ROUTES, redirects=False, **more):
    """An upstream port, with a downstream port for each of `below`: a device, or a tuple of functions."""
    ports = tuple(
        Device(
            down_id or id,
            DOWNSTREAM,
            f"{n:02x}.0",
            down,
            below=one if isinstance(one, tuple) else (one,),
            redirects=redirects,
        )
        for n, one in enumerate(below)
    )
    return Device(id, UPSTREAM, capabilities=up, below=ports, **more)


def gpu(id="1002:67df", kind=LEGACY, **more):
    driver = "amdgpu" if id.startswith("1002") else "nvidia"
    usual = {
        "capabilities": COMPLETES,
        "pci_class": 0x0300,
        "bar": 8 * GIB,
        "vram": 8 * GIB,
        "driver": driver,
    }
    return Device(id, kind, **(usual | more))


def audio():
    return Device("1002:ab30", LEGACY, "00.1", pci_class=0x0403, driver="snd_hda_intel")


def navi(link=(4, 16), link_max=(4, 16), **more):
    """An RX 7900 behind its card's own switch."""
    functions = (gpu("1002:744c", **more), audio())
    return switch(functions, id="1002:1478", down_id="1002:1479", link=link, link_max=link_max)


def rocket_lake(card):
    return root(card, id="8086:4c01", capabilities=0, control=REQUESTER | EGRESS_BLOCKED)


class Machine:
    def __init__(self, *top, host_bridge="8086:4c53"):
        self.devices = []
        self._last_bus = 0
        self._place([Device(host_bridge, None, pci_class=0x0600), *top], 0, "sys/devices/pci0000:00")

    def _place(self, devices, bus, folder):
        for device in devices:
            device.address = f"0000:{bus:02x}:{device.slot}"
            device.path = f"{folder}/{device.address}"
            self.devices.append(device)
            if device.pci_class == 0x0604:
                self._last_bus = secondary = self._last_bus + 1
                self._place(device.below, secondary, device.path)
                device.buses = (secondary, self._last_bus)

    @property
    def gpus(self):
        return [device for device in self.devices if device.pci_class == 0x0300]

    def dump(self, size=4096):
        """As `lspci -nxxxx` prints it, which `lspci -F` reads back."""
        lines = []
        for device in self.devices:
            data = device.config()[:size]
            lines.append(f"{device.address[5:]} {device.pci_class:04x}: {device.id}")
            lines += [f"{at:02x}: {data[at : at + 16].hex(' ')}" for at in range(0, len(data), 16)]
            lines.append("")
        return "\n".join(lines)

    def sysfs(self, folder, as_root=True):
        for device in self.devices:
            vendor, model = device.id.split(":")
            files = {
                "vendor": f"0x{vendor}",
                "device": f"0x{model}",
                "class": f"0x{device.pci_class:04x}00",
                "config": device.config()[: 4096 if as_root else 64],
                "power/runtime_status": "active",
            }
            for name, (generation, width) in {"current": device.link, "max": device.link_max}.items():
                files[f"{name}_link_speed"] = f"{SPEEDS[generation]} GT/s PCIe"
                files[f"{name}_link_width"] = width
            if device.bar:
                files["resource"] = f"{1 << 40:#018x} {(1 << 40) + device.bar - 1:#018x} {0x14220C:#018x}"
                files["mem_info_vram_total"] = device.vram
                files["mem_info_vis_vram_total"] = min(device.bar, device.vram)
            write(folder / device.path, files)
            (folder / "sys/bus/pci/drivers" / device.driver).mkdir(parents=True, exist_ok=True)
            link(folder, f"{device.path}/driver", f"sys/bus/pci/drivers/{device.driver}")
            link(folder, f"sys/bus/pci/devices/{device.address}", device.path)
        nodes = folder / "sys/class/kfd/kfd/topology/nodes"
        write(nodes, {"0/properties": "cpu_cores_count 8\nsimd_count 0"})
        for node, device in enumerate((one for one in self.gpus if one.kfd_flags is not None), 1):
            location = int(device.address[5:7], 16) << 8 | int(device.slot[:2], 16) << 3
            files = {
                "properties": f"simd_count 64\nsimd_per_cu 2\nlocation_id {location}\ndomain 0",
                "io_links/0/properties": f"type 2\nnode_from {node}\nnode_to 0\nflags {device.kfd_flags}",
            }
            write(nodes / str(node), files)
        return folder
