"""The CUDA kernels compile for real GPUs, with every local array in registers. No GPU is needed."""

import re
import subprocess
from importlib.metadata import files
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from tests.harness import needs
from w2vcore.params import MAX_CUDA_DIM

needs("numba_cuda")

from numba import boolean, cuda, float32, float64, int32, int64, uint32, uint64  # noqa: E402

from w2vcore.training.cuda import draw, positions  # noqa: E402
from w2vcore.training.device import kernel_for  # noqa: E402

FLOATS, IDS, PAIRS, TABLE = float32[::1], int32[::1], int32[:, ::1], uint32[:, ::1]
COUNTED = IDS, int64, TABLE, uint64, PAIRS, PAIRS


def check(kernel, signature, cc, folder):
    # As for a launch, with link-time optimisation, but for a device that need not be there.
    device = SimpleNamespace(compute_capability=cc, id=0)
    with (
        patch("numba.cuda.dispatcher.get_current_device", return_value=device),
        patch(
            "numba.cuda.cudadrv.devices.get_context", return_value=SimpleNamespace(device=device)
        ),
        patch("numba.cuda.dispatcher._Kernel.bind"),
    ):
        fresh = cuda.jit(fastmath=True)(kernel.py_func)
        ptx = fresh.compile(signature)._codelibrary.get_lto_ptx().rstrip("\0")
    (target,) = re.findall(rf"\.target (sm_{cc[0]}{cc[1]}a?)", ptx)
    (folder / "kernel.ptx").write_text(ptx)
    (ptxas,) = [file.locate() for file in files("nvidia-cuda-nvcc-cu12") if file.name == "ptxas"]
    command = [ptxas, "-v", f"-arch={target}", "kernel.ptx", "-o", "kernel.cubin"]
    report = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    spilt = re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", report)
    assert spilt and set(spilt) == {"0"}, report
    return ptx


@pytest.mark.parametrize("cc", [(8, 0), (9, 0)], ids=str)
@pytest.mark.parametrize("cbow", [False, True])
@pytest.mark.parametrize(("stride", "across"), [(112, 6), (304, 6), (MAX_CUDA_DIM, 24)])
def test_the_training_kernels_spill_nothing(tmp_path, cc, cbow, stride, across):
    kernel = kernel_for(stride, across, cbow)
    signature = *[FLOATS] * 4, IDS, PAIRS, IDS, IDS, float32, float64[::1]
    ptx = check(kernel, signature, cc, tmp_path)
    # A double would slip in silently, and most GPUs are 32 times slower at those.
    assert not re.search(r"\b(fma|mul|div|ex2)\S*\.f64", ptx)


@pytest.mark.parametrize("cc", [(8, 0), (9, 0)], ids=str)
def test_the_other_kernels_spill_nothing(tmp_path, cc):
    drawing = int64, uint64, IDS, IDS, IDS, int64, boolean, TABLE, int64, int64, int64, PAIRS, IDS
    check(draw.count_kept, COUNTED, cc, tmp_path)
    check(draw.pack_kept, (*COUNTED, IDS, IDS, IDS), cc, tmp_path)
    check(draw.draw_positions, drawing, cc, tmp_path)
    ptx = check(positions.longest_row, (FLOATS, int64, float64[::1]), cc, tmp_path)
    assert re.search(r"setp\.gtu\S*\.f32", ptx)  # fastmath has kept the test for NaN
