"""The truth about a Linux machine's AMD and NVIDIA GPUs: what is there, what it draws, and what will run on it.

    import gpukeel

    for gpu in gpukeel.Machine().gpus:
        print(gpu.name, gpu.power)      # watts, or None; gpu.why("power") says why

    with gpukeel.measure() as m:
        train()
    print(m.joules)

Units are W, J, V, C, Hz, B, % and s. All of it is safe across threads and fork.
"""

# Importing this must cost next to nothing, so not even typing is imported until a name is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._answers import Answer, check, doctor, pcie, support
    from ._energy import Energy, Measurement, measure
    from ._gpu import Gpu
    from ._library import Error
    from ._machine import Machine, default_machine, gpu_for
    from ._reading import Reading
    from ._sharing import Export, Import, Memory, classify

    __version__: str

__all__ = [
    "Answer",
    "Energy",
    "Error",
    "Export",
    "Gpu",
    "Import",
    "Machine",
    "Measurement",
    "Memory",
    "Reading",
    "check",
    "classify",
    "default_machine",
    "doctor",
    "gpu_for",
    "measure",
    "pcie",
    "support",
]

if not TYPE_CHECKING:  # A type checker would take any misspelling for a name.

    def __getattr__(name):
        if name not in __all__ and name != "__version__":
            raise AttributeError(f"module 'gpukeel' has no attribute {name!r}")
        for part in ("_library", "_gpu", "_machine", "_reading", "_energy", "_answers", "_sharing"):
            module = __import__(f"{__name__}.{part}", fromlist=[name])
            if hasattr(module, name):
                return globals().setdefault(name, getattr(module, name))

    def __dir__():
        return [*__all__, "__version__"]
