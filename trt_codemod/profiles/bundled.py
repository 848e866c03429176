"""The profiles that ship with the rules, one for each toolchain, and which profiles a run uses."""

from __future__ import annotations

import re
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from trt_codemod.profiles.derived import DerivedProfile
    from trt_codemod.profiles.model import Profile

_CODEMODS_SPEC = cast("ModuleSpec", find_spec("trt_codemod.codemods"))  # Importing the package would load every rule.
PROFILE_DIRECTORY = Path(str(_CODEMODS_SPEC.origin)).with_name("profiles")
DEFAULT_PROFILE = PROFILE_DIRECTORY
"""The value of `Options.profile` that selects all measured bundled profiles."""
_DERIVED_PREFIX = "tensorrt-"
_TENSORRT_PACKAGE = re.compile(r"tensorrt(_rtx)?(_cu\d+)?(_bindings)?")


def get_bundled_files() -> dict[str, Path]:
    """By name: the measured profiles, oldest first, and then the derived ones."""
    files = sorted(PROFILE_DIRECTORY.glob("*.json"), key=lambda file: [part.zfill(9) for part in file.stem.split(".")])
    return {file.stem: file for file in files}


def get_measured_files() -> dict[str, Path]:
    """Return the profiles that `probe` wrote. Each is named after its release of Torch-TensorRT."""
    return {name: file for name, file in get_bundled_files().items() if not name.startswith(_DERIVED_PREFIX)}


def get_derived_files() -> dict[str, Path]:
    """Return the profiles derived from documentation. Each is named after a major version of standard TensorRT."""
    return {name: file for name, file in get_bundled_files().items() if name.startswith(_DERIVED_PREFIX)}


def is_bundled(choice: Path | None) -> bool:
    """Whether this value of `Options.profile` selects one bundled profile or all of them."""
    return choice is not None and (choice == DEFAULT_PROFILE or choice.parent == PROFILE_DIRECTORY)


def get_active_files(choice: Path | None) -> dict[str, Path]:
    """Return the files that a value of `Options.profile` selects, by their names in messages."""
    if choice is None:
        return {}
    if choice == DEFAULT_PROFILE:
        return get_measured_files()
    return {choice.stem if is_bundled(choice) else str(choice): choice}


def load_bundled_profiles() -> dict[str, Profile]:
    """Return the measured profiles by name, without filling their missing routes."""
    from trt_codemod.profiles.serialization import read_profile

    return {name: read_profile(file) for name, file in get_measured_files().items()}


def load_derived_profiles() -> dict[str, DerivedProfile]:
    from trt_codemod.profiles.serialization import read_derived_profile

    return {name: read_derived_profile(file) for name, file in get_derived_files().items()}


def load_active_profiles(choice: Path | None) -> dict[str, Profile]:
    """Return the selected profiles. A bundled one that lacks a route takes that route's results from the others.

    Its users may have the route, and a fix that is a regression on one release is likely to be one on the next.
    A derived profile has no measurements, so it uses those of every bundled toolchain.
    """
    from trt_codemod.profiles.serialization import read_profile

    files = get_active_files(choice)
    if not is_bundled(choice):
        return {name: read_profile(file) for name, file in files.items()}
    bundled = load_bundled_profiles()
    selected = {name: bundled[name] for name in files if name in bundled} or bundled
    for other in reversed(bundled.values()):
        selected = {name: profile.fill_missing_routes(other) for name, profile in selected.items()}
    return selected


def detect_installed_profile() -> str | None:
    """The name of the bundled profile for the installed releases. This imports none of them."""
    from importlib import metadata

    # In reverse, so that the first installation on `sys.path` wins.
    installed = {
        re.sub(r"[-.]", "_", dist.name or "").lower(): dist.version for dist in list(metadata.distributions())[::-1]
    }
    matches = filter(None, map(_TENSORRT_PACKAGE.fullmatch, sorted(installed, reverse=True)))
    tensorrt_by_rtx = {bool(match[1]): installed[match[0]] for match in matches}
    # As in `verify`, the build of Torch-TensorRT decides between two variants, and then the standard one is preferred.
    rtx = "torch_tensorrt_rtx" in installed or not ("torch_tensorrt" in installed or False in tensorrt_by_rtx)
    return find_bundled_name(installed.get("torch_tensorrt" + "_rtx" * rtx), tensorrt_by_rtx.get(rtx), rtx=rtx)


def find_bundled_name(torch_tensorrt: str | None, tensorrt: str | None, *, rtx: bool) -> str | None:
    """Return the bundled profile for these versions, a measured one if possible. None is an absent library."""
    if tensorrt is None:
        return None
    for name, profile in load_bundled_profiles().items():
        toolchain = profile.toolchain
        # The ONNX route needs no Torch-TensorRT.
        same_frontend = torch_tensorrt is None or _parse_release(torch_tensorrt) == _parse_release(
            toolchain.torch_tensorrt
        )
        if toolchain.rtx == rtx and _parse_release(tensorrt) == _parse_release(toolchain.tensorrt) and same_frontend:
            return name
    derived_name = _DERIVED_PREFIX + _parse_release(tensorrt)[0]
    return derived_name if not rtx and derived_name in get_derived_files() else None


def _parse_release(version: str | None) -> list[str]:
    return (version or "").split(".")[:2]
