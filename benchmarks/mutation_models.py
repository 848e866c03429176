"""The models of the mutation benchmark. Each function returns a model and one call for it."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import deployed_models
import torch
from model_runs import find_library_directory
from torch import nn

from trt_codemod.verifier.model.pytree import Call

Case = tuple[nn.Module, Call]

_SENTENCES = [
    "The film was slow at first, but the last hour made up for it.",
    "Please send me the report before the meeting on Thursday.",
]
_DEPLOYED = (
    *("bert", "t5_encoder", "gpt2", "llama", "wav2vec2", "conformer", "conv_tasnet", "dinov2", "detr", "yolos"),
    *("yolov8", "segformer", "nafnet", "graph_sage"),
)


def load_text_model(name: str, class_name: str, **options: Any) -> Case:
    transformers = importlib.import_module("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    inputs = tokenizer(_SENTENCES, padding=True, return_tensors="pt")
    return getattr(transformers, class_name).from_pretrained(name, **options), Call((), dict(inputs))


def load_photographs(size: int) -> torch.Tensor:
    """Return the two photographs that ship with ultralytics, normalized as for ImageNet."""
    torchvision = importlib.import_module("torchvision")
    transform = torchvision.transforms._presets.ImageClassification(crop_size=size, resize_size=size)
    paths = sorted((find_library_directory("ultralytics") / "assets").glob("*.jpg"))
    return torch.stack([transform(importlib.import_module("PIL.Image").open(path)) for path in paths])


def load_resnet() -> Case:
    model = importlib.import_module("timm").create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    return model, Call((load_photographs(160),), {})


def load_dinov2() -> Case:
    model = importlib.import_module("transformers").AutoModel.from_pretrained("facebook/dinov2-small")
    return model, Call((load_photographs(98),), {})


def build_deployed_case(name: str) -> Case:
    recipe = deployed_models.MODELS[name]
    inputs = recipe.inputs()
    return recipe(), Call((), inputs) if isinstance(inputs, dict) else Call(inputs, {})


class Head(nn.Module):
    """Two linear layers, followed by `decode`."""

    def __init__(self, width: int, decode: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(32, 64), nn.SiLU(), nn.Linear(64, width))
        self.decode = decode

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.decode(4 * self.layers(x))


def build_head(row_count: int, width: int, decode: Callable[[torch.Tensor], torch.Tensor]) -> Case:
    return Head(width, decode), Call((torch.randn(row_count, 32),), {})


def decode_boxes(x: torch.Tensor) -> torch.Tensor:
    return torch.cat([x[:, :4].sigmoid() * 640, x[:, 4:].sigmoid()], 1)


def decode_headings(x: torch.Tensor) -> torch.Tensor:
    """A direction classifier turns the last channel by pi, as in PointPillars."""
    return torch.cat([x[:, :6], x[:, 6:7] + torch.pi * (x[:, 7:8] > x[:, 8:]).to(x.dtype)], 1)


PRETRAINED: dict[str, Callable[[], Case]] = {
    "minilm": partial(load_text_model, "sentence-transformers/all-MiniLM-L6-v2", "AutoModel"),
    "resnet18": load_resnet,
    "distilgpt2": partial(load_text_model, "distilbert/distilgpt2", "AutoModelForCausalLM", use_cache=False),
    "dinov2_small": load_dinov2,
    "distilbert_sst2": partial(
        load_text_model,
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "AutoModelForSequenceClassification",
    ),
}
HEADS: dict[str, Callable[[], Case]] = {
    "one_box": partial(build_head, 1, 6, decode_boxes),
    "offset_logits": partial(build_head, 32, 100, lambda x: x - 80),
    "flipped_headings": partial(build_head, 8000, 9, decode_headings),
    "masked_logits": partial(build_head, 32, 20, lambda x: x.masked_fill(torch.arange(20) >= 12, -1e4)),
    "large_negative": partial(build_head, 32, 6, lambda x: torch.cat([x[:, :3] * 2000 - 2e4, x[:, 3:]], 1)),
}
MODELS = HEADS | {name: partial(build_deployed_case, name) for name in _DEPLOYED} | PRETRAINED
