"""Models from public repositories, as their authors wrote them, with random weights and sizes that vary.

Each is a recipe, `benchmarks/repositories.py:NAME`. The variable REPOSITORIES names the directory of the clones.
"""

import argparse
import importlib
import os
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import yaml
from deployed_models import DeployedModel, InputFactory, define_image_inputs, define_sequence_inputs
from model_zoo import calibrate_batch_norm
from torch import nn

_EXTENT = [0, -10.24, -3, 20.48, 10.24, 1]
_PILLAR = [0.16, 0.16, 4]
_CELLS = 128
_NEVER_CALLED = (
    *("SharedArray", "pcdet.ops.iou3d_nms.iou3d_nms_cuda", "pcdet.ops.roiaware_pool3d.roiaware_pool3d_cuda"),
    *("pcdet.ops.pointnet2.pointnet2_batch.pointnet2_batch_cuda", "pcdet.ops.roipoint_pool3d.roipoint_pool3d_cuda"),
    *("pcdet.ops.pointnet2.pointnet2_stack.pointnet2_stack_cuda", "pcdet.ops.bev_pool.bev_pool_ext"),
    *("pcdet.ops.ingroup_inds.ingroup_inds_cuda", "spconv", "spconv.pytorch"),
    *("easydict", "pcdet.datasets", "pcdet.datasets.augmentor", "pcdet.datasets.augmentor.augmentor_utils"),
)


def _import_from_repository(directory: str, module: str) -> Any:
    """Libraries that only load data or decode text are mocked while the repository is imported."""
    unused = {name: mock.MagicMock() for name in ("cv2", "numba", "tiktoken") if name not in sys.modules}
    sys.modules.update(unused)
    try:
        with mock.patch.object(sys, "path", [str(Path(os.environ["REPOSITORIES"], directory)), *sys.path]):
            return importlib.import_module(module)
    finally:
        for name in unused:
            del sys.modules[name]


class _Settings(dict[str, Any]):
    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(key)
        return _Settings(self[key]) if isinstance(self[key], dict) else self[key]


class PointPillars(nn.Module):
    """OpenPCDet's four stages with its KITTI settings, over a part of the range. A call holds two frames."""

    def __init__(self) -> None:
        super().__init__()
        sys.modules.update(
            {name: mock.MagicMock(__version__="2.3.0", SparseModule=nn.Module) for name in _NEVER_CALLED}
        )
        sys.modules["pcdet.version"] = mock.Mock(__version__="0.6.0")  # setup.py writes it
        file = Path(os.environ["REPOSITORIES"], "OpenPCDet/tools/cfgs/kitti_models/pointpillar.yaml")
        configuration, models = (
            _Settings(yaml.safe_load(file.read_text())),
            _import_from_repository("OpenPCDet", "pcdet.models"),
        )
        settings, grid = configuration.MODEL, torch.tensor([_CELLS, _CELLS, 1]).numpy()
        # The head puts its anchors on the GPU.
        with mock.patch.object(torch.Tensor, "cuda", torch.Tensor.cuda if torch.cuda.is_available() else lambda t: t):
            head = models.dense_heads.AnchorHeadSingle(
                settings.DENSE_HEAD, 384, 3, configuration.CLASS_NAMES, grid, _EXTENT
            )
        self.stages = nn.Sequential(
            models.backbones_3d.vfe.PillarVFE(settings.VFE, 4, _PILLAR, _EXTENT),
            models.backbones_2d.map_to_bev.PointPillarScatter(settings.MAP_TO_BEV, grid),
            models.backbones_2d.BaseBEVBackbone(settings.BACKBONE_2D, 64),
            head,
        )
        device = head.anchors[0].device
        calibrate_batch_norm(self.eval().to(device), *(tensor.to(device) for tensor in _generate_pillars(2500)))

    def forward(self, voxels: torch.Tensor, counts: torch.Tensor, coords: torch.Tensor) -> tuple[torch.Tensor, ...]:
        outputs = self.stages({"voxels": voxels, "voxel_num_points": counts, "voxel_coords": coords, "batch_size": 2})
        return outputs["batch_cls_preds"], outputs["batch_box_preds"]


def _generate_pillars(pillars: int) -> tuple[torch.Tensor, ...]:
    cell, counts = torch.randperm(2 * _CELLS**2)[:pillars], torch.randint(1, 33, [pillars])
    coords = torch.stack([cell // _CELLS**2, cell * 0, cell // _CELLS % _CELLS, cell % _CELLS], 1)
    return torch.randn(pillars, 32, 4) * (torch.arange(32) < counts[:, None])[..., None], counts.int(), coords.int()


def _build_whisper() -> nn.Module:
    source = _import_from_repository("whisper", "whisper.model")
    model = source.Whisper(source.ModelDimensions(16, 50, 64, 2, 2, 500, 48, 64, 2, 2))
    nn.init.normal_(model.decoder.positional_embedding, std=0.2)  # It starts as `torch.empty`.
    return model


def _build_raft() -> nn.Module:
    return _import_from_repository("RAFT/core", "raft").RAFT(argparse.Namespace(small=False, mixed_precision=False))


def _build_swinir() -> nn.Module:
    options = {"embed_dim": 16, "depths": [2], "num_heads": [2], "upscale": 2, "upsampler": "pixelshuffledirect"}
    return _import_from_repository("SwinIR/models", "network_swinir").SwinIR(img_size=16, window_size=4, **options)


def _build_depth_anything() -> nn.Module:
    return _import_from_repository("Depth-Anything-V2", "depth_anything_v2.dpt").DepthAnythingV2(
        "vits", 64, [48, 96, 192, 384]
    )


def _generate_frame_pair(x: torch.Tensor) -> dict[str, Any]:
    return {"image1": x * 50 + 128, "image2": x.roll(2, 3) * 50 + 128, "iters": 2, "test_mode": True}


pointpillars = DeployedModel("OpenPCDet", PointPillars, InputFactory(_generate_pillars, {"pillars": range(1000, 4001)}))
raft = DeployedModel("RAFT", _build_raft, define_image_inputs(128, 160, 8, _generate_frame_pair))
whisper = DeployedModel(
    "whisper",
    _build_whisper,
    define_sequence_inputs(lambda b, n: (torch.randn(b, 16, 100), torch.randint(400, [b, n]))),
)
depth_anything = DeployedModel("Depth-Anything-V2", _build_depth_anything, define_image_inputs(56, 112, 14))
video_matting = DeployedModel(
    "RobustVideoMatting",
    lambda: _import_from_repository("RobustVideoMatting", "model").MattingNetwork(),
    define_image_inputs(64, 128, 16),
)
swinir = DeployedModel("SwinIR", _build_swinir, define_image_inputs(17, 40, 1))
