"""Source text as modules."""

import hashlib
import os
import sys
import types
from pathlib import Path
from typing import Any

# Each file's name as the user knows it, by its path here.
NAMES: dict[str, str] = {}


def load(source: str, name: str, given: dict[str, Any] | None = None) -> types.ModuleType:
    """Runs the source from a file, since Triton reads a kernel's text from there."""
    module = types.ModuleType("kband_" + hashlib.sha256(source.encode()).hexdigest()[:24])
    path = Path(module.__name__ + ".py").absolute()
    # Another process may be reading it.
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(source, encoding="utf-8")
    draft.replace(path)
    NAMES[str(path)] = name
    # Extensions of the same name must not be taken for one another.
    os.environ["TORCH_EXTENSIONS_DIR"] = str(path.with_suffix(""))
    vars(module).update(given or {}, __file__=str(path))
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module
