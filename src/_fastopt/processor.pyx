"""What the processor can run."""

cdef extern from *:
    """
    #ifdef __x86_64__
    #define HAS(feature) __builtin_cpu_supports(#feature)
    #else
    #define HAS(feature) 0
    #endif
    """
    # The compiler's test includes the operating system's support for the wide registers.
    const bint AVX2 "(HAS(avx2) && HAS(fma))"
    const bint AVX512 "(HAS(avx512f) && HAS(avx512dq) && HAS(avx512vl) && HAS(avx512bw))"
    const char* BUILT "FASTOPT_INSTRUCTION_SETS"


def instruction_sets():
    """The instruction sets that were built and that this processor runs, narrowest first."""
    runs = {"baseline": True, "avx2": AVX2, "avx512": AVX512}
    return [name for name in BUILT.decode().split() if runs[name]]
