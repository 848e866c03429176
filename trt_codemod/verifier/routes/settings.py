"""The keys that `--setting` takes, read from the installed compilers, and the values that each accepts."""

import enum
import functools
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from trt_codemod.config.options import SettingValue
from trt_codemod.verifier.protocol.environment import is_weakly_typed
from trt_codemod.verifier.protocol.input_specs import DTYPE_ALIASES

_EXCLUDED_KEYWORDS = ("inputs", "arg_inputs", "kwarg_inputs", "input_signature", "device")
"""The recipe gives the inputs, and CUDA_VISIBLE_DEVICES chooses the device."""

_KIND_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}

_BUILDER_NUMBERS = (
    "DLA_core",
    "avg_timing_iterations",
    "builder_optimization_level",
    "l2_limit_for_tiling",
    "max_aux_streams",
    "max_num_tactics",
)
_BUILDER_CHOICES = {
    "default_device_type": "DeviceType",
    "engine_capability": "EngineCapability",
    "hardware_compatibility_level": "HardwareCompatibilityLevel",
    "profiling_verbosity": "ProfilingVerbosity",
    "tiling_optimization_level": "TilingOptimizationLevel",
}


@dataclass(frozen=True)
class Setting:
    convert: Callable[[SettingValue], Any]
    """Converts a value to the compiler's type. Raises ValueError with a description of the expected type."""
    default: SettingValue | None = None
    """Upstream's default, if it is a Python scalar."""


@functools.cache
def get_keyword_settings(compile_function: Callable[..., Any]) -> dict[str, Setting]:
    """Return the settings of a Torch-TensorRT `compile` function, which would silently ignore unknown keywords."""
    parameters = inspect.signature(compile_function).parameters.values()
    return {
        parameter.name: Setting(
            _select_converter(parameter),
            parameter.default if isinstance(parameter.default, (int, float, str)) else None,
        )
        for parameter in parameters
        if parameter.default is not parameter.empty and parameter.name not in _EXCLUDED_KEYWORDS
    }


def _select_converter(parameter: inspect.Parameter) -> Callable[[SettingValue], Any]:
    """Select by the annotation, which is a string in some releases and a type in others."""
    if isinstance(parameter.default, enum.Enum):
        return _create_enum_converter(type(parameter.default).__members__)
    names = set(re.findall(r"\w+", str(parameter.annotation).lower()))
    kinds = [kind for kind in _KIND_DESCRIPTIONS if kind.__name__ in names or type(parameter.default) is kind]
    convert_item = _convert_dtype if "dtype" in names else _create_type_converter(*kinds or [str])
    if "tuple" in names and "list" in names:
        return lambda value: list(map(_convert_compute_capability, _split_items(value)))
    if names & {"set", "collection"}:
        return lambda value: set(map(convert_item, _split_items(value)))
    if "list" in names:
        return lambda value: list(map(convert_item, _split_items(value)))
    return convert_item


def get_builder_settings(trt: Any, rtx: bool) -> dict[str, Setting]:
    """Return each builder flag in lower case, the scalar attributes of the builder configuration, and aliases."""
    flag, number = Setting(_create_type_converter(bool)), Setting(_create_type_converter(int))
    settings = dict.fromkeys(map(str.lower, trt.BuilderFlag.__members__), flag)
    settings |= {name: number for name in _BUILDER_NUMBERS if hasattr(trt.IBuilderConfig, name)}
    for name, kind in _BUILDER_CHOICES.items():
        if hasattr(trt, kind):
            members = getattr(trt, kind).__members__
            settings[name] = Setting(_create_enum_converter({member: f"{kind}.{member}" for member in members}))
    if is_weakly_typed(trt.__version__, rtx):
        settings["strongly_typed"] = Setting(flag.convert, default=False)
    # Under Torch-TensorRT's names, so that one setting applies to every route.
    return settings | {"disable_tf32": flag, "optimization_level": number, "workspace_size": number}


def _create_type_converter(*kinds: type) -> Callable[[SettingValue], Any]:
    def convert_value(value: SettingValue) -> SettingValue:
        if type(value) in kinds or (float in kinds and type(value) is int):
            return value
        raise ValueError(" or ".join(_KIND_DESCRIPTIONS[kind] for kind in kinds))

    return convert_value


def _convert_compute_capability(value: SettingValue) -> tuple[int, int]:
    """Accept `8.9` or `[8, 9]`."""
    text = ".".join(map(str, value)) if isinstance(value, tuple) else str(value)
    if (match := re.fullmatch(r"(\d+)\.(\d+)", text)) is None:
        raise ValueError("compute capabilities, such as 8.9,9.0")
    return int(match[1]), int(match[2])


def _create_enum_converter(members: Mapping[str, Any]) -> Callable[[SettingValue], Any]:
    def convert_member(value: SettingValue) -> Any:
        if str(value).upper() not in members:
            raise ValueError(f"one of {', '.join(map(str.lower, members))}")
        return members[str(value).upper()]

    return convert_member


def _convert_dtype(value: SettingValue) -> torch.dtype:
    name = str(value).removeprefix("torch.")
    if not isinstance(dtype := getattr(torch, DTYPE_ALIASES.get(name, name), None), torch.dtype):
        raise ValueError("a dtype, such as float16")
    return dtype


def _split_items(value: SettingValue) -> tuple[SettingValue, ...]:
    return value if isinstance(value, tuple) else tuple(part.strip() for part in str(value).split(","))
