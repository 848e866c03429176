"""The real models of the benchmarks, with random weights. Each is a recipe: `benchmarks/model_zoo.py:NAME`."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

Inputs = Callable[[], tuple[Any, ...]]


@dataclass(frozen=True)
class ModelRecipe:
    build: Callable[[], nn.Module]
    inputs: Inputs
    damping: float = 0.5
    """See `calibrate_batch_norm`."""
    calibrates: bool = True
    """False for a model that takes more than one input."""

    def __call__(self) -> nn.Module:
        model = self.build().eval()
        for name, parameter in model.named_parameters():
            # Layer scales and position tables start at or near zero, where they hide wrong results.
            if not name.endswith("bias") and float(parameter.detach().abs().max()) < 1e-3:
                nn.init.normal_(parameter, std=0.2)
        if self.calibrates and any(isinstance(module, _BatchNorm) for module in model.modules()):
            calibrate_batch_norm(model, torch.cat([self.inputs()[0] for _ in range(4)]), damping=self.damping)
        return model


def calibrate_batch_norm(model: nn.Module, *inputs: torch.Tensor, damping: float = 0.5) -> None:
    """Sets batch norm's statistics from one batch. With the defaults, the outputs hardly depend on the input.

    Exact statistics make a deep random network chaotic, so that rounding noise would hide a wrong result.
    A fraction `damping` of each layer's mean variance, and a positive bias, keep it stable.
    """

    def update_statistics(norm: Any, args: tuple[torch.Tensor]) -> None:
        variance, mean = torch.var_mean(args[0].transpose(0, 1).flatten(1), dim=1)
        norm.running_mean.copy_(mean)
        norm.running_var.copy_(variance + damping * variance.mean())
        if damping and norm.bias is not None:
            nn.init.normal_(norm.bias, mean=0.5, std=0.2)

    hooks = [
        module.register_forward_pre_hook(update_statistics)
        for module in model.modules()
        if isinstance(module, _BatchNorm)
    ]
    with torch.no_grad():
        model(*inputs)
    for hook in hooks:
        hook.remove()


def _define_image_input(size: int = 224) -> Inputs:
    def generate_inputs() -> tuple[torch.Tensor]:
        # Pooling would average white noise away, and every image would give the same output.
        coarse = nn.functional.interpolate(torch.randn(1, 3, 4, 4), size=size, mode="bilinear")
        return (coarse + 0.5 * torch.randn(1, 3, size, size),)

    return generate_inputs


def _generate_tokens() -> tuple[torch.Tensor]:
    return (torch.randint(1000, (1, 32)),)


def _define_timm_model(name: str, size: int = 224, damping: float = 0.5, **options: Any) -> ModelRecipe:
    return ModelRecipe(
        lambda: importlib.import_module("timm").create_model(name, **options),
        _define_image_input(size),
        damping,
    )


def _define_torchvision_model(name: str, **options: Any) -> ModelRecipe:
    return ModelRecipe(
        lambda: importlib.import_module("torchvision").models.get_model(name, **options),
        _define_image_input(),
    )


def _define_transformers_model(name: str, **options: Any) -> ModelRecipe:
    """The real classes, two layers deep and 128 wide."""

    def build_model() -> nn.Module:
        library = importlib.import_module("transformers")
        sizes = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.08}
        model: nn.Module = getattr(library, f"{name}Model")(getattr(library, f"{name}Config")(**sizes, **options))
        return model

    return ModelRecipe(build_model, _generate_tokens)


def _define_sample_model(name: str) -> ModelRecipe:
    def load_recipe() -> Any:
        return importlib.import_module(f"trt_codemod.samples.{name}")

    return ModelRecipe(lambda: load_recipe().Model(), lambda: load_recipe().inputs())


class _MaskDecoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sam = importlib.import_module("segment_anything.modeling")
        transformer = sam.TwoWayTransformer(depth=2, embedding_dim=256, mlp_dim=2048, num_heads=8)
        self.decoder = sam.MaskDecoder(transformer_dim=256, transformer=transformer)

    def forward(
        self, image: torch.Tensor, position: torch.Tensor, sparse: torch.Tensor, dense: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        masks, scores = self.decoder(image, position, sparse, dense, True)
        return masks, scores


def _generate_mask_decoder_inputs() -> tuple[torch.Tensor, ...]:
    return tuple(torch.randn(shape) for shape in [(1, 256, 64, 64), (1, 256, 64, 64), (1, 3, 256), (1, 256, 64, 64)])


def _build_small_image_encoder() -> nn.Module:
    encoder: nn.Module = importlib.import_module("segment_anything.modeling").ImageEncoderViT(
        img_size=160, embed_dim=64, depth=2, num_heads=2, use_rel_pos=True, window_size=4, global_attn_indexes=(1,)
    )
    return encoder


_VOCABULARY: dict[str, Any] = {"vocab_size": 1000}

MODELS = {
    "sam_prompt_encoder": _define_sample_model("sam_prompt_encoder"),
    "sam_mask_decoder": ModelRecipe(_MaskDecoder, _generate_mask_decoder_inputs),
    "gmixer_12_224": _define_timm_model("gmixer_12_224"),
    "rexnet_100": _define_timm_model("rexnet_100"),
    "tf_efficientnet_lite0": _define_timm_model("tf_efficientnet_lite0"),
    "resnet18": _define_torchvision_model("resnet18"),
    "shufflenet_v2_x0_5": _define_torchvision_model("shufflenet_v2_x0_5"),
    "swin_t": _define_torchvision_model("swin_t"),
    "squeezenet1_1": _define_torchvision_model("squeezenet1_1"),
    "gpt2": _define_transformers_model("GPT2", use_cache=False, bos_token_id=0, eos_token_id=0, **_VOCABULARY),
    "llama": _define_transformers_model(
        "Llama", intermediate_size=256, num_key_value_heads=2, use_cache=False, **_VOCABULARY
    ),
    "small_sam_encoder": ModelRecipe(_build_small_image_encoder, _define_image_input(160)),
    "small_vit": _define_timm_model("vit_tiny_patch16_224", depth=2),
    "small_swin": _define_timm_model(
        "swin_tiny_patch4_window7_224", 112, depths=(2, 2), num_heads=(3, 6), img_size=112
    ),
    "small_convnext": _define_timm_model("convnext_atto", depths=(1, 1, 1, 1)),
    "chaotic_rexnet": _define_timm_model("rexnet_100", damping=0),
}
"""The `small_` models have fewer layers, to compile faster. `chaotic_rexnet` has high rounding noise."""


def __getattr__(name: str) -> ModelRecipe:
    if name not in MODELS:
        raise AttributeError(name)
    return MODELS[name]
