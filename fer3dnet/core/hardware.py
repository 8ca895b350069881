"""What the machine at hand runs fastest."""

import torch


def best_device() -> torch.device:
    """Return a CUDA device if there is one, or else the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def gains_from_bf16(device: torch.device) -> bool:
    """Say whether the device has bfloat16 arithmetic. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
