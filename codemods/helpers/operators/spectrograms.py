"""The short-time Fourier transform and its inverse."""

from typing import Optional

import torch

from trt_codemod.codemods.helpers.capture import _route
from trt_codemod.codemods.helpers.operators.complex_numbers import _splits_complex
from trt_codemod.codemods.helpers.operators.fourier import _dft


def _frame_window(like: torch.Tensor, window: Optional[torch.Tensor], width: Optional[int], size: int) -> torch.Tensor:
    """The window of a short-time Fourier transform, centred in a frame of `size` samples."""
    width = size if width is None else width
    window = torch.ones(width, dtype=like.dtype, device=like.device) if window is None else window
    return torch.constant_pad_nd(window, [(size - width) // 2, size - width - (size - width) // 2])


def _stft(
    t: torch.Tensor,
    n_fft: int,
    hop_length: Optional[int] = None,
    win_length: Optional[int] = None,
    window: Optional[torch.Tensor] = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: Optional[bool] = None,
    return_complex: Optional[bool] = None,
) -> torch.Tensor:
    """`torch.stft` as a matrix product with each frame: TensorRT has no complex dtype."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _splits_complex(n_fft):
            if t.is_floating_point() and (window is None or window.is_floating_point()):
                hop, signal = hop_length or n_fft // 4, t.reshape(-1, 1, t.size(-1))
                signal = torch.nn.functional.pad(signal, [n_fft // 2] * 2, pad_mode) if center else signal
                device = None if torch.jit.is_tracing() else t.device
                starts = torch.arange((signal.size(2) - n_fft) // hop + 1, device=device).unsqueeze(1) * hop
                frames = signal[:, 0][:, starts + torch.arange(n_fft, device=device)]
                frames = (frames if t.dim() == 2 else frames[0]) * _frame_window(t, window, win_length, n_fft)
                z = _dft(frames, n_fft, -1, "ortho" if normalized else None, False, onesided is not False)
                return z.transpose(-1, -2) if return_complex else z.transpose(-1, -2).view_as_real()
    return torch.stft(t, n_fft, hop_length, win_length, window, center, pad_mode, normalized, onesided, return_complex)


def _overlap_add(frames: torch.Tensor, size: int, hop: int) -> torch.Tensor:
    """Adds up frames of `size` samples that start `hop` samples apart."""
    count = (size + hop - 1) // hop
    frames = torch.constant_pad_nd(frames, [0, count * hop - size])
    pieces = [
        torch.constant_pad_nd(frames[..., k * hop : (k + 1) * hop], [0, 0, k, count - 1 - k]) for k in range(count)
    ]
    return sum(pieces[1:], pieces[0]).flatten(-2)[..., : size - count * hop or None]


def _istft(
    t: torch.Tensor,
    n_fft: int,
    hop_length: Optional[int] = None,
    win_length: Optional[int] = None,
    window: Optional[torch.Tensor] = None,
    center: bool = True,
    normalized: bool = False,
    onesided: Optional[bool] = None,
    length: Optional[int] = None,
    return_complex: bool = False,
) -> torch.Tensor:
    """`torch.istft` as a matrix product with each frame: TensorRT has no complex dtype."""
    if not torch.jit.is_scripting():
        if _route() in ("dynamo", "onnx") and _splits_complex(n_fft) and t.is_complex() and not return_complex:
            hop, start = hop_length or n_fft // 4, n_fft // 2 if center else 0
            frames = _dft(t.transpose(-1, -2), n_fft, -1, "ortho" if normalized else None, True, True)
            taper = _frame_window(frames, window, win_length, n_fft)
            envelope = _overlap_add((taper * taper).expand(frames.size(-2), n_fft), n_fft, hop)
            signal = _overlap_add(frames * taper, n_fft, hop) / envelope
            if length is None:
                return signal[..., start : -start or None].contiguous()
            return torch.cat([signal[..., start:], signal.new_zeros([*signal.shape[:-1], length])], -1)[
                ..., :length
            ].contiguous()
    return torch.istft(t, n_fft, hop_length, win_length, window, center, normalized, onesided, length, return_complex)
