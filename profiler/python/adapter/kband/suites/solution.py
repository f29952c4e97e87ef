"""A solution's JSON as a candidate for sol.py."""

import importlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from kband import steps
from kband.faults import Fault


def build_extension(paths: list[Path], folder: Path, spec: dict[str, Any]) -> Any:
    from torch.utils import cpp_extension

    if (spec.get("binding") or ("tvm-ffi" if "language" in spec else "torch")) != "torch":
        raise Fault("invalid", "only C++ solutions with the `torch` binding can be built")
    options = spec.get("compile_options") or {}
    return cpp_extension.load(
        "solution",
        [str(path) for path in paths if path.suffix in (".c", ".cc", ".cpp", ".cu")],
        extra_cflags=options.get("cflags"),
        extra_cuda_cflags=options.get("cuda_cflags", ["-O3", "--use_fast_math"]),
        extra_ldflags=options.get("ld_flags"),
        extra_include_paths=[str(folder)],
    )


def import_entry(entry: str, folder: Path) -> Any:
    """Leaves no module behind, since the next solution's files may have the same names."""
    sys.path.insert(0, str(folder))
    try:
        return importlib.import_module(entry.removesuffix(".py").replace("/", "."))
    finally:
        sys.path.remove(str(folder))
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__") if module else "").startswith(str(folder)):
                del sys.modules[name]


def load(text: str) -> tuple[steps.Function, bool]:
    """The entry point, and whether it takes its outputs."""
    solution = json.loads(text)
    spec, folder = solution["spec"], Path(os.environ["TORCH_EXTENSIONS_DIR"], "sources")
    paths = [folder / source["path"] for source in solution["sources"]]
    for path, source in zip(paths, solution["sources"], strict=True):
        if folder not in path.resolve().parents:
            raise Fault("invalid", f"the source {source['path']} lies outside the solution")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source["content"], encoding="utf-8")
    entry, name = spec["entry_point"].split("::")
    is_python = entry.endswith(".py")
    module = import_entry(entry, folder) if is_python else build_extension(paths, folder, spec)
    function = steps.function_in(module, name)
    return lambda *arguments: function(*arguments), spec.get("destination_passing_style", True)
