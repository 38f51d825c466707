"""Data on a GPU or another device. It stays there, and the point is sent to it for each call."""

from typing import Any

from pymanopt_stochastic._geometry.trees import is_tensor, leaves

#: A call on a device takes about as long to start as reading this many bytes there does.
LATENCY_BYTES = 2**30


def device_of(data: Any) -> Any:
    """The device of the first array that is not in the host's memory, or None."""
    for part in leaves(data):
        device = getattr(part, "device", "cpu")
        # PyTorch names the kind `type`, JAX names it `platform`, and NumPy's device is its name.
        if getattr(device, "type", getattr(device, "platform", device)) != "cpu":
            return device
    return None


def free_device_bytes(data: Any) -> float | None:
    """The memory that is free beside the data, or None if its library does not tell."""
    device = device_of(data)
    if any(map(is_tensor, leaves(data))) and getattr(device, "type", None) == "cuda":
        import torch

        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if stats := hasattr(device, "memory_stats") and device.memory_stats():  # JAX's.
        return stats["bytes_limit"] - stats["bytes_in_use"]
    return None
