"""The layout table against the kernel's own header, with a compiler as the judge.

The header is Debian's Linux 6.12. GPUKEEL_KERNEL_HEADER may name a newer kgd_pp_interface.h, which also has
versions 1.6 to 1.9."""

import os
import re
import subprocess
from pathlib import Path

from support.amd import LAYOUTS
from support.harness import PROJECT, missing, program

SOURCE = Path("/usr/src/linux-source-6.12.tar.xz")
IN_SOURCE = "linux-source-6.12/drivers/gpu/drm/amd/include/kgd_pp_interface.h"
PRELUDE = """
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
typedef uint8_t u8; typedef uint16_t u16; typedef uint32_t u32; typedef uint64_t u64;
#define BIT(n) (1UL << (n))
#define BIT_ULL(n) (1ULL << (n))
"""


def kernel_header():
    if "GPUKEEL_KERNEL_HEADER" in os.environ:
        return Path(os.environ["GPUKEEL_KERNEL_HEADER"])
    kept = PROJECT / "build/kernel/kgd_pp_interface.h"
    if not kept.exists():
        if not SOURCE.exists():
            missing("Debian's linux-source-6.12")
        command = [program("tar"), "-xOf", SOURCE, "--occurrence", IN_SOURCE]
        text = subprocess.run(command, capture_output=True, check=True).stdout
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(text)
    return kept


def claims(version, rows):
    struct = f"struct gpu_metrics_v{version.replace('.', '_')}"
    yield f"sizeof({struct}) == {rows[0]['table_size']}"
    for row in rows:
        field = ("common_header." if int(row["offset"]) < 4 else "") + row["field"]
        member = f"(({struct}*)0)->{field}"
        yield f"offsetof({struct}, {field}) == {row['offset']}"
        yield f"sizeof({member}) == {row['element_bytes']} * {row['count']}"
        if row["count"] != "1":
            yield f"sizeof({member}[0]) == {row['element_bytes']}"


def compiles(header, conditions):
    lines = [PRELUDE, f'#include "{header}"', *(f'_Static_assert({one}, "");' for one in conditions)]
    command = [program("cc"), "-fsyntax-only", "-w", "-xc", "-"]
    return subprocess.run(command, input="\n".join(lines), capture_output=True, text=True, check=False)


def test_offsets_and_sizes_are_the_kernels():
    header = kernel_header()
    text = header.read_text()
    defined = {f"{a}.{b}" for a, b in re.findall(r"struct gpu_metrics_v(\d)_(\d) \{", text)} - {"1.9"}
    assert len(defined) >= 12
    assert defined <= LAYOUTS.keys()
    conditions = [claim for version in defined for claim in claims(version, LAYOUTS[version])]
    if "AMDGPU_METRICS_ATTR_ID_TEMPERATURE_HOTSPOT" in text:
        for row in LAYOUTS["1.9"][1:]:
            conditions.append(f"AMDGPU_METRICS_ATTR_ID_{row['field'].upper()} == {row['attr_id']}")
    done = compiles(header, conditions)
    assert done.returncode == 0, done.stderr
    assert compiles(header, ["offsetof(struct gpu_metrics_v1_3, energy_accumulator) == 20"]).returncode != 0


def test_every_revision_is_there():
    assert list(LAYOUTS) == [f"1.{n}" for n in range(10)] + [f"2.{n}" for n in range(5)] + ["3.0"]
