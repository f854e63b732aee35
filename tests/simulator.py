"""What numba's CUDA simulator lacks of a warp. Our kernels' blocks are one warp each."""

import threading

import numpy as np
from numba.cuda.simulator import kernel, kernelapi

from w2vcore.training import trial


def _warp():
    manager = threading.current_thread()._manager
    return vars(manager).setdefault("warp", (threading.Barrier(32, timeout=60), np.zeros((2, 32))))


def _shuffle(self, mask, value, bit):
    (barrier, boards), thread = _warp(), threading.current_thread()
    thread.turn = turn = 1 - getattr(thread, "turn", 0)  # two boards spare a second wait
    boards[turn, self.laneid] = value
    barrier.wait()
    return np.float32(boards[turn, self.laneid ^ bit])


def _is_alive(thread):
    thread.join(0.001)  # the simulator polls this without a pause, and would starve the lanes
    return threading.Thread.is_alive(thread)


def install():
    kernelapi.FakeCUDAModule.shfl_xor_sync = _shuffle
    kernelapi.FakeCUDAModule.syncwarp = lambda self, mask: _warp()[0].wait()
    kernelapi.FakeCUDAModule.ldcg = lambda self, array, index: array[index]
    kernel.BlockThread.is_alive = _is_alive
    trial.TOKENS, trial.POSITIONS = 100, 4
