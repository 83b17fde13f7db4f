"""What this machine can do at best, and what a call takes of its memory."""

import ctypes
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

import fastopt
from _fastopt.dispatch import ISA

LANES = {"baseline": 2, "avx2": 4, "avx512": 8}[ISA]
CHAINS = 12  # enough to fill two multiply-add units of latency five, in 16 registers


def best(function, rounds=5):
    return min(timeit.repeat(function, number=1, repeat=rounds))


@intrinsic
def multiply_add(context, rounds, x):
    """Repeat c ← c·x + x on independent vectors. LLVM would not choose full-width ones itself."""

    def generate(context, builder, signature, arguments):
        vector = ir.VectorType(ir.DoubleType(), LANES)
        fma = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f64"
        )
        x = ir.Constant(vector, None)
        for lane in range(LANES):
            x = builder.insert_element(x, arguments[1], ir.IntType(32)(lane))
        starts = np.random.default_rng(0).random((CHAINS, LANES)).tolist()
        chains = [cgutils.alloca_once_value(builder, vector(start)) for start in starts]
        with cgutils.for_range(builder, arguments[0]):
            for chain in chains:
                builder.store(builder.call(fma, [builder.load(chain), x, x]), chain)
        for chain in chains:
            x = builder.fadd(x, builder.load(chain))
        total = ir.DoubleType()(0)
        for lane in range(LANES):
            total = builder.fadd(total, builder.extract_element(x, ir.IntType(32)(lane)))
        return total

    return numba.float64(numba.int64, numba.float64), generate


def peak_flop_rate():
    """Float64 operations a second from registers alone, on all threads."""
    spin = numba.njit(nogil=True)(lambda rounds: multiply_add(rounds, 1 / rounds))
    threads, rounds = fastopt.get_num_threads(), 50_000_000
    with ThreadPoolExecutor(threads) as pool:
        seconds = best(lambda: list(pool.map(spin, [rounds] * threads)))
    return 2 * LANES * CHAINS * rounds * threads / seconds


def bandwidth():
    """Bytes a second that BLAS reads from memory, on all threads."""
    a, x = np.ones((100_000, 1000)), np.ones(1000)
    return a.nbytes / best(lambda: a @ x)


def peak_memory(function):
    """The most resident bytes that a call adds to this process. It needs Linux and glibc."""

    def status(field):
        return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[0])

    ctypes.CDLL(None).malloc_trim(0)  # or the call could reuse freed pages unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = status("VmRSS:")
    function()
    return status("VmHWM:") - before
