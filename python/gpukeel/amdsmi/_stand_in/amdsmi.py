"""`python -m gpukeel.amdsmi` puts this folder on PYTHONPATH, so that `import amdsmi` gives gpukeel's stand-in."""

import importlib
import importlib.util
import sys
from pathlib import Path

# A worker may be another Python, which has no gpukeel of its own.
if importlib.util.find_spec("gpukeel") is None:
    _spec = importlib.util.spec_from_file_location("gpukeel", Path(__file__).parents[2] / "__init__.py")
    assert _spec is not None and _spec.loader is not None
    _spec.loader.exec_module(sys.modules.setdefault("gpukeel", importlib.util.module_from_spec(_spec)))

for _part in (".amdsmi_exception", ".amdsmi_interface", ".amdsmi_wrapper", ""):
    sys.modules[f"amdsmi{_part}"] = importlib.import_module(f"gpukeel.amdsmi{_part}")
