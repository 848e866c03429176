"""The faults to inject. Each replaces the first occurrence of some text in a library's source, in memory."""

from dataclasses import dataclass

from trt_codemod.config.options import Precision
from trt_codemod.core.routes import Route


@dataclass(frozen=True)
class InjectedFault:
    model: str
    file: str
    old: str
    new: str
    route: Route = "dynamo"


def _define_replacements(model: str, file: str, **edits: tuple[str, str]) -> dict[str, InjectedFault]:
    return {f"{model}/{name.replace('_', '-')}": InjectedFault(model, file, *edit) for name, edit in edits.items()}


_ENCODER = "segment_anything/modeling/image_encoder.py"
_PROMPTS = "segment_anything/modeling/prompt_encoder.py"
_DECODER = "segment_anything/modeling/mask_decoder.py"
_MLP = "timm/layers/mlp.py"
_RESNET = "torchvision/models/resnet.py"
_SQUEEZENET = "torchvision/models/squeezenet.py"

WRONG_REWRITES = {
    **_define_replacements(
        "small_sam_encoder",
        _ENCODER,
        truncating_remainder=(
            "(window_size - H % window_size) % window_size",
            "-H - window_size * int(-H / window_size)",
        ),
        transposed_windows=("windows = x.permute(0, 1, 3, 2, 4, 5)", "windows = x.permute(0, 3, 1, 2, 4, 5)"),
        padding_on_the_wrong_side=("(0, 0, 0, pad_w, 0, pad_h)", "(0, 0, pad_w, 0, 0, pad_h)"),
        crop_off_by_one=("x[:, :H, :W, :]", "x[:, 1 : H + 1, :W, :]"),
        index_off_by_one=("+ (k_size - 1) * max(", "+ (k_size - 2) * max("),
        swapped_tables=("get_rel_pos(q_w, k_w, rel_pos_w)", "get_rel_pos(q_w, k_w, rel_pos_h)"),
        wrong_softmax_axis=("attn.softmax(dim=-1)", "attn.softmax(dim=-2)"),
    ),
    **_define_replacements(
        "sam_prompt_encoder",
        _PROMPTS,
        dropped_masked_write=("        point_embedding[labels == -1] = 0.0\n", ""),
        dropped_slice_write=("        corner_embedding[:, 1, :] += self.point_embeddings[3].weight\n", ""),
        add_became_assignment=("corner_embedding[:, 0, :] +=", "corner_embedding[:, 0, :] ="),
        widened_mask=("point_embedding[labels == 0]", "point_embedding[labels <= 0]"),
        wrong_column=("coords[:, :, 1] / image_size[0]", "coords[:, :, 0] / image_size[0]"),
        floor_division=("coords[:, :, 0] / image_size[1]", "coords[:, :, 0] // image_size[1]"),
    ),
    **_define_replacements(
        "sam_mask_decoder",
        _DECODER,
        token_slice_off_by_one=("hs[:, 1 : (1 + self.num_mask_tokens), :]", "hs[:, 0 : self.num_mask_tokens, :]"),
        swapped_cat=("(output_tokens, sparse_prompt_embeddings)", "(sparse_prompt_embeddings, output_tokens)"),
        short_slice=("iou_pred[:, mask_slice]", "iou_pred[:, :-1]"),
    ),
    **_define_replacements(
        "swin_t",
        "torchvision/models/swin_transformer.py",
        write_to_a_copy=("attn_mask[h[0] : h[1], w[0] : w[1]] =", "attn_mask.clone()[h[0] : h[1], w[0] : w[1]] ="),
        wrong_stride_offset=("x[..., 1::2, 0::2, :]", "x[..., 0::2, 0::2, :]"),
    ),
    **_define_replacements(
        "small_swin",
        "timm/models/swin_transformer.py",
        lost_sign=(
            "shifts=(-self.shift_size[0], -self.shift_size[1])",
            "shifts=(self.shift_size[0], -self.shift_size[1])",
        ),
        dropped_mask=("self.attn(x_windows, mask=attn_mask)", "self.attn(x_windows, mask=None)"),
    ),
    **_define_replacements(
        "shufflenet_v2_x0_5",
        "torchvision/models/shufflenetv2.py",
        swapped_chunks=("x1, x2 = x.chunk(2, dim=1)", "x2, x1 = x.chunk(2, dim=1)"),
        dropped_transpose=("    x = torch.transpose(x, 1, 2).contiguous()\n", ""),
    ),
    **_define_replacements(
        "resnet18",
        _RESNET,
        result_thrown_away=("out += identity", "out.add(identity)"),
        last_channel_missed=("out += identity", "out[:, :-1] += identity[:, :-1]"),
    ),
    **_define_replacements(
        "gmixer_12_224",
        _MLP,
        interleaved_chunks=("x.chunk(2, dim=self.chunk_dim)", "x[..., 0::2], x[..., 1::2]"),
        gate_on_the_wrong_half=("x1 * self.act(x2) if", "x2 * self.act(x1) if"),
    ),
    **_define_replacements(
        "rexnet_100",
        "timm/models/rexnet.py",
        swapped_pieces=(
            "[x[:, 0:self.in_channels] + shortcut, x[:, self.in_channels:]]",
            "[x[:, self.in_channels:], x[:, 0:self.in_channels] + shortcut]",
        ),
    ),
    **_define_replacements(
        "tf_efficientnet_lite0",
        "timm/layers/padding.py",
        rounded_up=("(pad_w // 2, pad_w - pad_w // 2, pad_h", "(pad_w - pad_w // 2, pad_w // 2, pad_h"),
    ),
    **_define_replacements(
        "small_convnext",
        "timm/models/convnext.py",
        written_through_an_alias=("self.drop_path(x) + self.shortcut(shortcut)", "x.mul_(2) + self.shortcut(shortcut)"),
    ),
    **_define_replacements("small_vit", _MLP, cast_to_integers=("x = self.act(x)", "x = self.act(x).int().float()")),
    **_define_replacements(
        "llama",
        "transformers/models/llama/modeling_llama.py",
        lost_negation=("torch.cat((-x2, x1), dim=-1)", "torch.cat((x2, x1), dim=-1)"),
        ellipsis_read_off_by_one=("x[..., : x.shape[-1] // 2]", "x[..., 1 : x.shape[-1] // 2 + 1]"),
        wrong_reduction_axis=("hidden_states.pow(2).mean(-1,", "hidden_states.pow(2).mean(-2,"),
    ),
    **_define_replacements(
        "gpt2",
        "transformers/models/gpt2/modeling_gpt2.py",
        swapped_split=(
            "query_states, key_states, value_states = self.c_attn(h",
            "key_states, query_states, value_states = self.c_attn(h",
        ),
    ),
}
"""Edits that change what the model computes, as a faulty rule might."""

PLANTED = "  # planted"


def _define_insertion(model: str, file: str, route: Route, anchor: str, *lines: str) -> InjectedFault:
    added = "".join(f"\n        {line}" for line in lines)
    return InjectedFault(model, file, anchor, anchor + added, route)


_SQUEEZED = "x = self.squeeze_activation(self.squeeze(x))"
_NORMED = "out = self.bn2(out)"
_HIDDEN = "x = self.fc1(x)"

MISCOMPILED = {
    "resnet18/slice-write": _define_insertion(
        "resnet18", _RESNET, "trace", _NORMED, f"out[:, :8] = out[:, 8:16] * 3{PLANTED}"
    ),
    "resnet18/write-to-a-view": _define_insertion(
        "resnet18", _RESNET, "script", _NORMED, f"out[:, :8].mul_(3){PLANTED}"
    ),
    "squeezenet1_1/int-remainder": _define_insertion(
        "squeezenet1_1", _SQUEEZENET, "script", _SQUEEZED, f"x = x + x.shape[1] % 3{PLANTED}"
    ),
    "squeezenet1_1/chunk": _define_insertion(
        "squeezenet1_1", _SQUEEZENET, "trace", _SQUEEZED, f"x = torch.cat(x.chunk(2, dim=1)[::-1], 1){PLANTED}"
    ),
    "squeezenet1_1/ellipsis-read": _define_insertion(
        "squeezenet1_1", _SQUEEZENET, "script", _SQUEEZED, f"x = x + x[..., 2:4].mean(){PLANTED}"
    ),
    "small_vit/repeated-index-add": _define_insertion(
        "small_vit",
        _MLP,
        "dynamo",
        _HIDDEN,
        "rows = torch.zeros(16, dtype=torch.long, device=x.device)",
        f"x = x.index_add(1, rows, x[:, 1:17]){PLANTED}",
    ),
    "small_vit/scalar-fill": _define_insertion("small_vit", _MLP, "dynamo", _HIDDEN, f"x[:, 1:3] = 0{PLANTED}"),
    "small_vit/negative-division": _define_insertion(
        "small_vit", _MLP, "onnx", _HIDDEN, f"x = x + (-x.shape[1] - 7 * (-x.shape[1] // 7)){PLANTED}"
    ),
}
"""Valid PyTorch that a route miscompiles or rejects. Eager runs the same source, so only a compile can tell."""

CORRECT: list[tuple[str, Route, Precision]] = [
    ("small_sam_encoder", "dynamo", "fp32"),
    ("small_sam_encoder", "dynamo", "fp16"),
    ("small_vit", "dynamo", "fp32"),
    ("small_vit", "onnx", "fp32"),
    ("small_vit", "onnx", "fp16"),
    ("small_swin", "dynamo", "fp32"),
    ("small_convnext", "dynamo", "fp16"),
    ("squeezenet1_1", "script", "fp32"),
    ("squeezenet1_1", "trace", "fp32"),
    ("resnet18", "script", "fp32"),
    ("resnet18", "trace", "fp32"),
    ("resnet18", "onnx", "fp16"),
    ("shufflenet_v2_x0_5", "onnx", "fp32"),
    ("chaotic_rexnet", "onnx", "fp32"),
    ("chaotic_rexnet", "dynamo", "fp32"),
    ("llama", "dynamo", "fp32"),
]
"""With harmless edits only. An alarm here is a false one, unless the compiler is at fault."""
