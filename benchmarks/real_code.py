"""Applies the safe fixes to copies of timm, torchvision and Segment Anything, and checks that nothing changed.

Every rewritten file must import, and for each model family that runs a rewritten file the smallest model must give
the same output bit for bit, and still script to that output if it did. Also counts how many findings on tensors get a
safe fix.
"""

import importlib
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import trt_codemod

PACKAGES = ("timm", "torchvision", "segment_anything")
NOT_ON_TENSORS = {"int-remainder", "int-float-arithmetic", "branch-binding", "batch-norm-layer"}
_SMALL_FIRST = re.compile("atto|femto|pico|xxs|nano|zepto|tiny|_ti|_t$|_s$|x0_5|small|_b0|_s1|mini")
_WITH_BATCH_NORM = (
    *("resnet18", "densenet121", "efficientnet_b0", "inception_v3", "mnasnet0_5", "mobilenet_v2", "regnet_y_400mf"),
    *("vgg11_bn", "fcn_resnet50", "deeplabv3_mobilenet_v3_large", "lraspp_mobilenet_v3_large", "quantized_resnet18"),
)
_LARGE = re.compile("huge|giant|gigantic|enormous|large|_7b|so400|_xl|_h_")


def generate_models(rewritten_paths: set[str]) -> Iterator[tuple[str, Callable[[], Any], tuple[int, ...]]]:
    """A model of each timm or torchvision file that was rewritten or that uses a rewritten layer."""
    import timm
    import torchvision

    layers = [name for path in rewritten_paths if "/layers/" in path for name in _list_public_names(Path(path))]
    for module in timm.list_modules():
        source = Path(importlib.import_module(f"timm.models.{module}").__file__ or "")
        is_rewritten = any(path.endswith(f"timm/models/{module}.py") for path in rewritten_paths)
        if is_rewritten or re.search(rf"\b({'|'.join(layers)})\(", source.read_text()):
            name = min(
                timm.list_models(module=module), key=lambda n: (bool(_LARGE.search(n)), not _SMALL_FIRST.search(n), n)
            )
            yield f"timm/{name}", lambda name=name: timm.create_model(name), ()  # type: ignore[misc]
    video = (1, 3, 16, 224, 224)
    for name, shape in {
        "swin_t": (1, 3, 200, 200),
        "maxvit_t": (1, 3, 224, 224),
        "shufflenet_v2_x0_5": (1, 3, 224, 224),
        "vit_b_32": (1, 3, 224, 224),
        "googlenet": (1, 3, 224, 224),
        **dict.fromkeys(_WITH_BATCH_NORM, (1, 3, 128, 128)),
        "r3d_18": (1, 3, 4, 64, 64),
        "s3d": video,
        "mvit_v2_s": video,
        "swin3d_t": (1, 3, 8, 100, 100),
        "raft_small": (2, 3, 128, 128),
        "maskrcnn_resnet50_fpn": (1, 3, 128, 128),
        "keypointrcnn_resnet50_fpn": (1, 3, 128, 128),
        "fcos_resnet50_fpn": (1, 3, 128, 128),
        "retinanet_resnet50_fpn": (1, 3, 128, 128),
        "ssdlite320_mobilenet_v3_large": (1, 3, 320, 320),
    }.items():
        settings: dict[str, Any] = {"weights_backbone": None} if re.search("fpn|ssd|fcn|deeplab|lraspp", name) else {}
        settings |= {"quantize": True} if "quantized" in name else {}
        settings |= {"min_size": 128, "max_size": 128} if "fpn" in name else {}
        yield f"torchvision/{name}", lambda n=name, s=settings: torchvision.models.get_model(n, **s), shape  # type: ignore[misc]


def _list_public_names(path: Path) -> list[str]:
    """The public top-level definitions of a file."""
    blocks = re.split(r"\n(?=(?:def|class) )", path.read_text())
    return [match[1] for block in blocks if (match := re.match(r"(?:def|class) ([A-Za-z]\w*)", block))]


def compute_fingerprints(rewritten_paths: set[str], rewritten_root: str) -> dict[str, dict[str, Any]]:
    """Run in a child process, against the copy of the packages that is first on `sys.path`."""
    import hashlib

    import torch

    for path in rewritten_paths:
        importlib.import_module(".".join(Path(path).relative_to(rewritten_root).with_suffix("").parts))
    results: dict[str, dict[str, Any]] = {}
    for name, build_model, shape in generate_models(rewritten_paths):
        torch.manual_seed(0)
        model = build_model().eval()
        with torch.no_grad():
            for parameter in model.parameters():
                if parameter.abs().max() < 1e-4:  # a zero would hide the branch that it scales
                    parameter.normal_(std=0.02)
            x = torch.rand(shape or (1, *model.pretrained_cfg["input_size"]))
            inputs = (x[:1], x[1:]) if "raft" in name else ([x[0]],) if re.search("fpn|ssd", name) else (x,)
            output = _collect_tensors(model(*inputs))
            results[name] = {"scripts": _matches_scripted_output(model, inputs, output)}
        data = b"".join(tensor.contiguous().numpy().tobytes() for tensor in output)
        results[name]["output"] = hashlib.sha256(data).hexdigest()
    return results


def _collect_tensors(output: Any) -> list[Any]:
    import torch
    from torch.utils._pytree import tree_leaves

    return [leaf for leaf in tree_leaves(output) if isinstance(leaf, torch.Tensor)]


def _matches_scripted_output(model: Any, inputs: tuple[Any, ...], expected: list[Any]) -> bool:
    """Up to rounding. A detector's boxes are ranked by near ties, so there it is enough to run."""
    import torch

    try:
        output = _collect_tensors(torch.jit.script(model)(*inputs))
        for actual, reference in zip(output, expected, strict=True) if not isinstance(inputs[0], list) else ():
            torch.testing.assert_close(actual, reference, rtol=0, atol=1e-3 * float(reference.abs().max()))
    except Exception:
        return False
    return True


def _start_child(rewritten_paths: list[str], root: Path, rewritten: bool) -> "subprocess.Popen[str]":
    path = os.pathsep.join(filter(None, [str(root) * rewritten, os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-W", "ignore", __file__, str(root), *rewritten_paths]
    settings = os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"}
    return subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory, "site-packages")
        for package in PACKAGES:
            spec = importlib.util.find_spec(package)
            source = Path(spec.origin if spec and spec.origin else sys.exit(f"{package} is not installed")).parent
            shutil.copytree(source, root / package, ignore=shutil.ignore_patterns("__pycache__"))
            if source.with_suffix(".libs").is_dir():
                (root / f"{package}.libs").symlink_to(source.with_suffix(".libs"))
        paths = [root / package for package in PACKAGES]
        findings = trt_codemod.check(paths).findings
        before = {path: path.read_bytes() for package_path in paths for path in package_path.rglob("*.py")}
        trt_codemod.apply(paths)
        rewritten_paths = sorted(str(path) for path, data in before.items() if path.read_bytes() != data)
        remaining_fixes = [finding for finding in trt_codemod.check(paths).findings if finding.fix == "safe"]

        tensor_findings = [finding for finding in findings if finding.rule not in NOT_ON_TENSORS]
        safe, unsafe = (sum(finding.fix == tier for finding in tensor_findings) for tier in ("safe", "unsafe"))
        print(
            f"{len(findings)} findings, {len(rewritten_paths)} files rewritten, {len(remaining_fixes)} safe fixes left"
        )
        print(f"{len(tensor_findings)} on tensors: {safe} safe ({safe / len(tensor_findings):.0%}), {unsafe} unsafe")
        reasons = Counter(
            (f.rule, f.fix, re.sub(r"`[^`]*`|\d+", "_", f.reason)) for f in tensor_findings if f.fix != "safe"
        )
        for (rule, fix, reason), count in reasons.most_common():
            print(f"{count:4} {rule}, {fix or 'no'} fix: {reason}", flush=True)

        children = [_start_child(rewritten_paths, root, rewritten) for rewritten in (False, True)]
        old, new = (json.loads(child.communicate()[0].splitlines()[-1]) for child in children)
    differing = [name for name in old if old[name]["output"] != new[name]["output"]]
    lost = [name for name in old if old[name]["scripts"] and not new[name]["scripts"]]
    gained = [name for name in old if new[name]["scripts"] and not old[name]["scripts"]]
    print(f"{sum(result['scripts'] for result in new.values())} script to the same output")
    print(f"{len(old)} models; outputs differ in {differing}; no longer script: {lost}; now script: {gained}")
    sys.exit(bool(differing or lost or remaining_fixes))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(compute_fingerprints(set(sys.argv[2:]), sys.argv[1])))
    else:
        main()
