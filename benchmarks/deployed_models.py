"""Real models as they are deployed: small, with random weights, padding masks, and sizes that vary.

Each is a recipe, `benchmarks/deployed_models.py:NAME`. `NAME.fixed` has one size only.
"""

import functools
import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from model_zoo import ModelRecipe
from torch import nn

_BATCH = range(2, 5)
_LAYERS = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
_DECODER = _LAYERS | {"vocab_size": 500, "num_key_value_heads": 2, "head_dim": 16, "use_cache": False}
_SEQ2SEQ = {
    **dict.fromkeys(("encoder_layers", "decoder_layers"), 1),
    **dict.fromkeys(("encoder_attention_heads", "decoder_attention_heads"), 2),
    **dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim", "d_model"), 64),
}
_RESNET = {"embedding_size": 8, "hidden_sizes": [8, 16, 32, 64], "depths": [1, 1, 1, 1], "layer_type": "basic"}
_STAGES = ["stage1", "stage2", "stage3", "stage4"]
_PYRAMID = {"hidden_sizes": [16, 32, 48, 64], "depths": [1, 1, 1, 1], "num_attention_heads": [1, 2, 2, 4]}


@dataclass(frozen=True)
class InputFactory:
    make: Callable[..., Any]
    sizes: Mapping[str, range]


@dataclass(frozen=True)
class DeployedModel:
    task: str
    build: Callable[[], nn.Module]
    input_factory: InputFactory
    is_dynamic: bool = field(default=True, kw_only=True)

    def __call__(self) -> nn.Module:
        def create_first_input() -> tuple[Any]:
            inputs = self.inputs()
            return (next(iter(inputs.values() if isinstance(inputs, dict) else inputs)),)

        return ModelRecipe(self.build, create_first_input, calibrates=len(self.inputs()) == 1)()

    def inputs(self) -> Any:
        return self.input_factory.make(
            **{name: sizes[len(sizes) // 2] for name, sizes in self.input_factory.sizes.items()}
        )

    @property
    def inputs_for(self) -> Callable[..., Any] | None:
        return self.input_factory.make if self.is_dynamic else None

    @property
    def SIZES(self) -> Mapping[str, range]:
        return self.input_factory.sizes

    @property
    def fixed(self) -> "DeployedModel":
        return replace(self, is_dynamic=False)


def _import_attribute(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(module), attribute)


def _create_factory(name: str, *arguments: Any, **options: Any) -> Callable[[], Any]:
    """Return a factory for the class `name`. An option that is itself a factory is called first."""

    def create_instance() -> Any:
        return _import_attribute(name)(
            *arguments, **{k: v() if isinstance(v, functools.partial) else v for k, v in options.items()}
        )

    return functools.partial(create_instance)


def _create_config_factory(name: str, **options: Any) -> Callable[[], Any]:
    return _create_factory(f"transformers.{name}Config", **options)


def _create_transformers_factory(model: str, config: str, **options: Any) -> Callable[[], nn.Module]:
    return _create_factory(f"transformers.{model}", config=_create_config_factory(config, **options))


def _generate_images(batch: int, height: int, width: int, channels: int = 3) -> torch.Tensor:
    # Pooling would average white noise away.
    coarse = nn.functional.interpolate(torch.randn(batch, channels, 4, 4), (height, width), mode="bilinear")
    return coarse + 0.5 * torch.randn(batch, channels, height, width)


def _generate_lengths(batch: int, length: int) -> torch.Tensor:
    return torch.cat([torch.tensor([length]), torch.randint(length // 2, length, [batch - 1])])


def _generate_padding_mask(batch: int, length: int) -> torch.Tensor:
    return (torch.arange(length) < _generate_lengths(batch, length)[:, None]).long()


def define_image_inputs(
    low: int, high: int, step: int, transform: Callable[[torch.Tensor], Any] = lambda x: (x,), channels: int = 3
) -> InputFactory:
    sides = range(low, high + 1, step)
    sizes = {"batch": _BATCH, "height": sides, "width": range(low + step, high + step + 1, step)}
    return InputFactory(lambda batch, height, width: transform(_generate_images(batch, height, width, channels)), sizes)


def _define_batch_inputs(make: Callable[[int], Any]) -> InputFactory:
    return InputFactory(lambda batch: make(batch), {"batch": _BATCH})


def define_sequence_inputs(make: Callable[[int, int], Any], lengths: range = range(8, 41)) -> InputFactory:
    return InputFactory(lambda batch, length: make(batch, length), {"batch": _BATCH, "length": lengths})


def _define_text_inputs(*, pads_left: bool = False) -> InputFactory:
    def generate_tokens(batch: int, length: int) -> dict[str, torch.Tensor]:
        valid = _generate_padding_mask(batch, length)
        return {
            "input_ids": torch.randint(3, 400, [batch, length]),
            "attention_mask": valid.flip(1) if pads_left else valid,
        }

    return define_sequence_inputs(generate_tokens)


def _add_pixel_mask(x: torch.Tensor) -> dict[str, torch.Tensor]:
    return {
        "pixel_values": x,
        "pixel_mask": _generate_padding_mask(x.size(0), x.size(3))[:, None].repeat(1, x.size(2), 1),
    }


def _add_timestep(x: torch.Tensor) -> dict[str, torch.Tensor]:
    return {"sample": x, "timestep": torch.randint(1000, [x.size(0)])}


_GRAPHS = InputFactory(
    lambda nodes, edges: (torch.randn(nodes, 16), torch.randint(nodes, [2, edges])),
    {"nodes": range(20, 61), "edges": range(70, 201)},
)
_SMALL = {"block_out_channels": (32, 32), "layers_per_block": 1, "norm_num_groups": 8}
_DINO = _create_config_factory("Dinov2", **_LAYERS, image_size=56, out_indices=[1, 2], reshape_hidden_states=False)
_TV = "torchvision.models"

bert = DeployedModel(
    "language", _create_transformers_factory("BertModel", "Bert", **_LAYERS, vocab_size=500), _define_text_inputs()
)
modernbert = DeployedModel(
    "language",
    _create_transformers_factory(
        "ModernBertModel", "ModernBert", **_LAYERS, vocab_size=500, pad_token_id=0, local_attention=8
    ),
    _define_text_inputs(),
)
deberta = DeployedModel(
    "language",
    _create_transformers_factory(
        "DebertaV2Model", "DebertaV2", **_LAYERS, vocab_size=500, relative_attention=True, pos_att_type=["p2c", "c2p"]
    ),
    _define_text_inputs(),
)
t5_encoder = DeployedModel(
    "language",
    _create_transformers_factory(
        "T5EncoderModel", "T5", vocab_size=500, d_model=64, d_kv=16, d_ff=128, num_layers=2, num_heads=4
    ),
    _define_text_inputs(),
)
clip_text = DeployedModel(
    "language",
    _create_transformers_factory("CLIPTextModel", "CLIPText", **_LAYERS, vocab_size=500, eos_token_id=2),
    _define_text_inputs(),
)
gpt2 = DeployedModel(
    "language",
    _create_transformers_factory(
        "GPT2LMHeadModel", "GPT2", vocab_size=500, n_embd=64, n_layer=2, n_head=4, use_cache=False
    ),
    _define_text_inputs(),
)
llama = DeployedModel(
    "language", _create_transformers_factory("LlamaForCausalLM", "Llama", **_DECODER), _define_text_inputs()
)
qwen3 = DeployedModel(
    "language",
    _create_transformers_factory("Qwen3ForCausalLM", "Qwen3", **_DECODER),
    _define_text_inputs(pads_left=True),
)
gemma2 = DeployedModel(
    "language",
    _create_transformers_factory("Gemma2ForCausalLM", "Gemma2", **_DECODER, sliding_window=8),
    _define_text_inputs(),
)
mixtral = DeployedModel(
    "language",
    _create_transformers_factory("MixtralForCausalLM", "Mixtral", **_DECODER, num_local_experts=4),
    _define_text_inputs(),
)

whisper = DeployedModel(
    "speech",
    _create_transformers_factory(
        "WhisperModel", "Whisper", **_SEQ2SEQ, num_mel_bins=16, max_source_positions=50, use_cache=False
    ),
    define_sequence_inputs(
        lambda b, n: {"input_features": torch.randn(b, 16, 100), "decoder_input_ids": torch.randint(400, [b, n])}
    ),
)
wav2vec2 = DeployedModel(
    "speech",
    _create_transformers_factory(
        "Wav2Vec2ForCTC", "Wav2Vec2", **_LAYERS, conv_dim=[16] * 7, feat_extract_norm="layer", do_stable_layer_norm=True
    ),
    define_sequence_inputs(
        lambda b, n: {"input_values": torch.randn(b, n), "attention_mask": _generate_padding_mask(b, n)},
        range(3200, 8001, 400),
    ),
)
conformer = DeployedModel(
    "speech",
    _create_factory("torchaudio.models.Conformer", 32, 4, 64, 2, 7),
    define_sequence_inputs(lambda b, n: (torch.randn(b, n, 32), _generate_lengths(b, n))),
)
mel_spectrogram = DeployedModel(
    "speech",
    _create_factory("torchaudio.transforms.MelSpectrogram", n_mels=20),
    define_sequence_inputs(lambda b, n: (torch.randn(b, n) / 10,), range(2000, 6001, 100)),
)
conv_tasnet = DeployedModel(
    "speech",
    _create_factory("torchaudio.models.ConvTasNet", 2, 16, 32, 3, 16, 32, 2, 1),
    define_sequence_inputs(lambda b, n: (torch.randn(b, 1, n),), range(400, 901)),
)

resnet = DeployedModel(
    "classification", _create_factory("timm.create_model", "resnet10t"), define_image_inputs(64, 128, 32)
)
convnext = DeployedModel(
    "classification", _create_factory("timm.create_model", "convnext_atto"), define_image_inputs(64, 128, 32)
)
vit = DeployedModel(
    "classification",
    _create_factory("timm.create_model", "vit_tiny_patch16_224", depth=2, dynamic_img_size=True),
    define_image_inputs(64, 128, 16),
)
swin = DeployedModel(
    "classification",
    _create_transformers_factory(
        "SwinModel", "Swin", embed_dim=16, depths=[2, 2], num_heads=[1, 2], window_size=4, image_size=64
    ),
    define_image_inputs(64, 128, 8),
)
dinov2 = DeployedModel(
    "classification",
    _create_transformers_factory("Dinov2Model", "Dinov2", **_LAYERS, image_size=56),
    define_image_inputs(56, 112, 14),
)

detr = DeployedModel(
    "detection",
    _create_transformers_factory(
        "DetrForObjectDetection",
        "Detr",
        **_SEQ2SEQ,
        num_queries=10,
        backbone_config=_create_config_factory("ResNet", **_RESNET, out_features=["stage4"]),
    ),
    define_image_inputs(64, 160, 32, _add_pixel_mask),
)
deformable_detr = DeployedModel(
    "detection",
    _create_transformers_factory(
        "DeformableDetrForObjectDetection",
        "DeformableDetr",
        **_SEQ2SEQ | {"decoder_layers": 2},
        num_queries=10,
        num_feature_levels=2,
        disable_custom_kernels=True,
        backbone_config=_create_config_factory("ResNet", **_RESNET, out_features=_STAGES[2:]),
    ),
    define_image_inputs(64, 160, 32, _add_pixel_mask),
)
yolos = DeployedModel(
    "detection",
    _create_transformers_factory(
        "YolosForObjectDetection", "Yolos", **_LAYERS, image_size=[64, 64], num_detection_tokens=10
    ),
    define_image_inputs(64, 128, 16),
)
yolov8 = DeployedModel(
    "detection",
    _create_factory("ultralytics.nn.tasks.DetectionModel", "yolov8n.yaml", nc=4, verbose=False),
    define_image_inputs(64, 128, 32),
)

segformer = DeployedModel(
    "segmentation",
    _create_transformers_factory("SegformerForSemanticSegmentation", "Segformer", **_PYRAMID, decoder_hidden_size=32),
    define_image_inputs(64, 160, 32),
)
upernet = DeployedModel(
    "segmentation",
    _create_transformers_factory(
        "UperNetForSemanticSegmentation",
        "UperNet",
        hidden_size=16,
        use_auxiliary_head=False,
        backbone_config=_create_config_factory("ResNet", **_RESNET, out_features=_STAGES),
    ),
    define_image_inputs(192, 256, 32),
)
lraspp = DeployedModel(
    "segmentation",
    _create_factory(f"{_TV}.segmentation.lraspp_mobilenet_v3_large", weights_backbone=None),
    define_image_inputs(64, 128, 16),
)
deeplab = DeployedModel(
    "segmentation",
    _create_factory(f"{_TV}.segmentation.deeplabv3_mobilenet_v3_large", weights_backbone=None),
    define_image_inputs(64, 128, 16),
)
sam2_hiera = DeployedModel(
    "segmentation",
    _create_transformers_factory(
        "Sam2HieraDetModel",
        "Sam2HieraDet",
        hidden_size=16,
        image_size=[128, 128],
        blocks_per_stage=[1, 2, 2, 1],
        embed_dim_per_stage=[16, 32, 64, 128],
        global_attention_blocks=[4],
    ),
    _define_batch_inputs(lambda batch: (_generate_images(batch, 128, 128),)),
)

depth_anything = DeployedModel(
    "depth",
    _create_transformers_factory(
        "DepthAnythingForDepthEstimation",
        "DepthAnything",
        backbone_config=_DINO,
        reassemble_hidden_size=64,
        reassemble_factors=[2, 1],
        neck_hidden_sizes=[16, 32],
        fusion_hidden_size=16,
        head_hidden_size=8,
        depth_estimation_type="metric",
        initializer_range=0.1,
    ),
    define_image_inputs(56, 112, 14),
)
glpn = DeployedModel(
    "depth",
    _create_transformers_factory("GLPNForDepthEstimation", "GLPN", **_PYRAMID, decoder_hidden_size=16),
    define_image_inputs(64, 160, 32),
)

raft = DeployedModel(
    "flow",
    _create_factory(f"{_TV}.optical_flow.raft_small"),
    define_image_inputs(128, 160, 8, lambda x: {"image1": x, "image2": x.roll(2, 3), "num_flow_updates": 2}),
)

swin2sr = DeployedModel(
    "restoration",
    _create_transformers_factory(
        "Swin2SRForImageSuperResolution",
        "Swin2SR",
        embed_dim=16,
        depths=[2],
        num_heads=[2],
        window_size=4,
        image_size=16,
    ),
    define_image_inputs(16, 40, 4),
)
swinir = DeployedModel(
    "restoration",
    _create_factory(
        "spandrel.architectures.SwinIR.SwinIR", img_size=16, embed_dim=16, depths=[2], num_heads=[2], window_size=4
    ),
    define_image_inputs(17, 40, 1),
)
nafnet = DeployedModel(
    "restoration",
    _create_factory("spandrel.architectures.NAFNet.NAFNet", width=8, enc_blk_nums=[1, 1], dec_blk_nums=[1, 1]),
    define_image_inputs(17, 40, 1),
)
esrgan = DeployedModel(
    "restoration",
    _create_factory("spandrel.architectures.ESRGAN.ESRGAN", num_filters=16, num_blocks=1),
    define_image_inputs(17, 40, 1),
)

unet = DeployedModel(
    "diffusion",
    _create_factory(
        "diffusers.UNet2DModel",
        **_SMALL,
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
    ),
    define_image_inputs(8, 24, 2, _add_timestep),
)
conditioned_unet = DeployedModel(
    "diffusion",
    _create_factory(
        "diffusers.UNet2DConditionModel",
        **_SMALL,
        cross_attention_dim=32,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
    ),
    define_image_inputs(
        8,
        24,
        2,
        lambda x: (
            _add_timestep(x)
            | {
                "encoder_hidden_states": torch.randn(x.size(0), 12, 32),
                "encoder_attention_mask": _generate_padding_mask(x.size(0), 12),
            }
        ),
        channels=4,
    ),
)
vae_decoder = DeployedModel(
    "diffusion",
    _create_factory("diffusers.models.autoencoders.vae.Decoder", 4, **_SMALL, up_block_types=("UpDecoderBlock2D",) * 2),
    define_image_inputs(8, 24, 1, channels=4),
)

gcn = DeployedModel("graphs", _create_factory("torch_geometric.nn.GCN", 16, 32, 2), _GRAPHS)
graph_sage = DeployedModel("graphs", _create_factory("torch_geometric.nn.GraphSAGE", 16, 32, 2), _GRAPHS)
gin = DeployedModel("graphs", _create_factory("torch_geometric.nn.GIN", 16, 32, 2), _GRAPHS)

MODELS = {name: model for name, model in list(globals().items()) if isinstance(model, DeployedModel)}
