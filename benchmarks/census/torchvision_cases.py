"""Calls of torchvision's operators, which OpInfo does not cover."""

from collections.abc import Iterator

import torch

from census.cases import Case, resolve_callee

_PACKAGE = "torchvision.ops"


def create_torchvision_cases() -> Iterator[Case]:
    corners = torch.rand(12, 2) * 6
    boxes, scores = torch.cat([corners, corners + 1 + torch.rand(12, 2) * 4], 1), torch.rand(12)
    features = torch.randn(2, 8, 14, 16)
    regions = torch.cat([(torch.arange(12) % 2).unsqueeze(1), boxes], 1)
    yield Case(f"{_PACKAGE}.nms", (boxes, scores, 0.3))
    yield Case(f"{_PACKAGE}.batched_nms", (boxes, scores, torch.arange(12) % 3, 0.3))
    yield Case(f"{_PACKAGE}.remove_small_boxes", (boxes, 2.0))
    yield Case(f"{_PACKAGE}.box_iou", (boxes, boxes[:5] + 1))
    for name in ("roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool"):
        yield Case(f"{_PACKAGE}.{name}", (features, regions, 2))
        yield Case(f"{_PACKAGE}.{name}", (features, [boxes[:5], boxes[5:]], (2, 2)), {"spatial_scale": 0.5})
    yield Case(f"{_PACKAGE}.roi_align", (features, regions, 3), {"sampling_ratio": 2, "aligned": True})
    offset, weight = torch.randn(2, 18, 14, 16), torch.randn(4, 8, 3, 3)
    yield Case(f"{_PACKAGE}.deform_conv2d", (features, offset, weight), {"padding": 1}, input_count=2)
    modulated = {"padding": 1, "mask": torch.rand(2, 9, 14, 16)}
    yield Case(f"{_PACKAGE}.deform_conv2d", (features, offset, weight, torch.randn(4)), modulated, input_count=2)


def get_import_paths(callee: str) -> list[str]:
    """Return `callee`, its path in the module that defines it, and its dispatcher operator if it has one."""
    name = callee.rpartition(".")[2]
    paths = [callee, f"{resolve_callee(callee).__module__}.{name}"]
    return [*paths, f"torch.ops.torchvision.{name}"] if hasattr(torch.ops.torchvision, name) else paths
