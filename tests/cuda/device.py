"""The device that scripts/gpu tests. With TORCHTF_TEST_DEVICE=cpu, the same tests run without a GPU."""

import contextlib
import os

import pytest
import torch

DEVICE = os.environ.get("TORCHTF_TEST_DEVICE", "cuda")
ON_GPU = DEVICE == "cuda"

needs_device = pytest.mark.skipif(ON_GPU and not torch.cuda.is_available(), reason="no GPU")
needs_gpu = pytest.mark.skipif(not (ON_GPU and torch.cuda.is_available()), reason="no GPU")


@contextlib.contextmanager
def side_stream(may_wait=False, tf32=False):
    """Run on a stream other than the default one, and raise if the host waits for it."""
    if not ON_GPU:
        yield
        return
    torch.cuda.synchronize()
    precision = torch.get_float32_matmul_precision()
    with torch.cuda.stream(torch.cuda.Stream()), torch.backends.cudnn.flags(enabled=True, allow_tf32=tf32):
        # This holds the stream back, so that work sent to any other runs too early and gets wrong inputs.
        torch.cuda._sleep(2_000_000)
        torch.set_float32_matmul_precision("high" if tf32 else "highest")
        torch.cuda.set_sync_debug_mode("default" if may_wait else "error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode("default")
            torch.set_float32_matmul_precision(precision)
            torch.cuda.synchronize()
