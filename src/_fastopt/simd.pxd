"""SIMD vectors for the modules in kernels/, which are compiled once per instruction set.

Cython is told that a vector is a plain number, so it emits + − * / unchanged and the C compiler
makes vector instructions. Each primitive is overloaded for the two precisions, and the type of a
local is inferred, so a kernel that is fused on `real` needs no declarations:

    total = zeros(x)
    for block in range(n // lanes(x)):
        total += load(x + block * lanes(x)) * splat(a)

Arrays of vectors need the type by name. Declare them in a function fused on `vec`, call that
with `vectors(p)`, and go back with `elements(p)`. Do not mix vectors with scalars in one
expression, which Cython would type as a scalar: use `splat` or `filled`.
"""

from libc.math cimport INFINITY

from _fastopt.real cimport real


cdef extern from "simd.h" nogil:
    ctypedef float vfloat
    ctypedef double vdouble

    enum:
        VECTOR_BYTES  # 16, 32 or 64
        VECTOR_REGISTERS  # 16 or 32

    void prefetch "__builtin_prefetch"(const void* p)

    # Views of the same memory. A vector pointer needs only the alignment of one element.
    vdouble* vectors "vectors_d"(const double* p)
    vfloat* vectors "vectors_f"(const float* p)
    double* elements "elements_d"(const vdouble* p)
    float* elements "elements_f"(const vfloat* p)

    # Constants. `like` gives only the precision.
    vdouble splat "splat_d"(double x)
    vfloat splat "splat_f"(float x)
    vdouble filled "filled_d"(vdouble like, double x)
    vfloat filled "filled_f"(vfloat like, double x)
    vdouble zeros "zeros_d"(const double* like)
    vfloat zeros "zeros_f"(const float* like)
    vdouble lane_numbers "lane_numbers_d"(const double* like)
    vfloat lane_numbers "lane_numbers_f"(const float* like)

    # Memory. The `first` forms touch only 0 ≤ n ≤ lanes elements; other lanes load as zero.
    vdouble load "load_d"(const double* p)
    vfloat load "load_f"(const float* p)
    void store "store_d"(double* p, vdouble a)
    void store "store_f"(float* p, vfloat a)
    vdouble load_first "load_first_d"(const double* p, Py_ssize_t n)
    vfloat load_first "load_first_f"(const float* p, Py_ssize_t n)
    void store_first "store_first_d"(double* p, Py_ssize_t n, vdouble a)
    void store_first "store_first_f"(float* p, Py_ssize_t n, vfloat a)

    # Comparisons give masks: all bits set in a lane where true, and false for NaN.
    vdouble less "less_d"(vdouble a, vdouble b)
    vfloat less "less_f"(vfloat a, vfloat b)
    vdouble at_most "at_most_d"(vdouble a, vdouble b)
    vfloat at_most "at_most_f"(vfloat a, vfloat b)
    vdouble equal "equal_d"(vdouble a, vdouble b)
    vfloat equal "equal_f"(vfloat a, vfloat b)
    vdouble select "select_d"(vdouble mask, vdouble if_true, vdouble if_false)
    vfloat select "select_f"(vfloat mask, vfloat if_true, vfloat if_false)

    # Bit i of the result is lane i of the mask, so it is nonzero if any lane is true.
    int lane_bits "lane_bits_d"(vdouble mask)
    int lane_bits "lane_bits_f"(vfloat mask)

    # Bitwise and, or, not and shifts, on masks or on numbers.
    vdouble both "both_d"(vdouble a, vdouble b)
    vfloat both "both_f"(vfloat a, vfloat b)
    vdouble either "either_d"(vdouble a, vdouble b)
    vfloat either "either_f"(vfloat a, vfloat b)
    vdouble invert "invert_d"(vdouble a)
    vfloat invert "invert_f"(vfloat a)
    vdouble shift_left "shift_left_d"(vdouble a, int bits)
    vfloat shift_left "shift_left_f"(vfloat a, int bits)
    vdouble shift_right "shift_right_d"(vdouble a, int bits)
    vfloat shift_right "shift_right_f"(vfloat a, int bits)

    # |a|, √a, max and min. The last two give b where either argument is NaN.
    vdouble magnitude "magnitude_d"(vdouble a)
    vfloat magnitude "magnitude_f"(vfloat a)
    vdouble root "root_d"(vdouble a)
    vfloat root "root_f"(vfloat a)
    vdouble larger "larger_d"(vdouble a, vdouble b)
    vfloat larger "larger_f"(vfloat a, vfloat b)
    vdouble smaller "smaller_d"(vdouble a, vdouble b)
    vfloat smaller "smaller_f"(vfloat a, vfloat b)

    # Across lanes.
    double lane "lane_d"(vdouble a, Py_ssize_t i)
    float lane "lane_f"(vfloat a, Py_ssize_t i)
    double lane_sum "lane_sum_d"(vdouble a)
    float lane_sum "lane_sum_f"(vfloat a)
    double lane_max "lane_max_d"(vdouble a)
    float lane_max "lane_max_f"(vfloat a)

    # The rounds of a transposition, with a constant span of lanes / 2, …, 2, 1 in turn. Each is one
    # instruction: it interleaves a and b by runs of `span` lanes, or else within each 16 bytes.
    vdouble zip_low "zip_low_d"(vdouble a, vdouble b, int span)
    vfloat zip_low "zip_low_f"(vfloat a, vfloat b, int span)
    vdouble zip_high "zip_high_d"(vdouble a, vdouble b, int span)
    vfloat zip_high "zip_high_f"(vfloat a, vfloat b, int span)

    # Extra precision. `rounded` keeps the compiler from fusing a product into a later sum;
    # `product_error` is a·b − p, rounded once.
    vdouble rounded "rounded_d"(vdouble a)
    vfloat rounded "rounded_f"(vfloat a)
    vdouble product_error "product_error_d"(vdouble a, vdouble b, vdouble p)
    vfloat product_error "product_error_f"(vfloat a, vfloat b, vfloat p)

    # A vector of doubles from, or to, memory of either precision.
    vdouble load_widened "load_d"(const double* p)
    vdouble load_widened "load_widened_f"(const float* p)
    void store_narrowed "store_d"(double* p, vdouble a)
    void store_narrowed "store_narrowed_f"(float* p, vdouble a)


ctypedef fused vec:
    vfloat
    vdouble


cdef inline Py_ssize_t lanes(const real* like) noexcept nogil:
    """The number of elements in a vector: a compile-time constant."""
    return VECTOR_BYTES // sizeof(real)


cdef inline void zip_pairs(vec* block, int span) noexcept nogil:
    cdef vec zipped[16]
    cdef int half = VECTOR_BYTES // sizeof(elements(block)[0]) // 2, i
    if span <= half:
        for i in range(half):
            zipped[2 * i] = zip_low(block[i], block[half + i], span)
            zipped[2 * i + 1] = zip_high(block[i], block[half + i], span)
        for i in range(2 * half):
            block[i] = zipped[i]


cdef inline void transpose(vec* block) noexcept nogil:
    """Transpose a square block of `lanes` vectors in place."""
    zip_pairs(block, 8)
    zip_pairs(block, 4)
    zip_pairs(block, 2)
    zip_pairs(block, 1)


cdef inline vec binade(vec a) noexcept nogil:
    """The largest power of two not above |a|: zero for a subnormal, infinity for NaN."""
    return both(a, filled(a, INFINITY))


cdef inline vec with_sign(vec a, vec sign) noexcept nogil:
    return either(magnitude(a), both(sign, filled(a, -0.0)))
