/* Vectors as wide as the compilation target allows, and the primitives that C has no operator for.
 * simd.pxd documents them. Each exists as name_d for double and name_f for float. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define X86(op, kind) _mm512_##op##_##kind
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define X86(op, kind) _mm256_##op##_##kind
#elif defined(__x86_64__)
#define VECTOR_BYTES 16
#define X86(op, kind) _mm_##op##_##kind
#else
#define VECTOR_BYTES 16
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
#define VECTOR_REGISTERS 32
#else
#define VECTOR_REGISTERS 16
#endif

/* Alignment is that of one element, so a vector pointer may point anywhere in an array. */
typedef double vdouble __attribute__((vector_size(VECTOR_BYTES), aligned(8)));
typedef float vfloat __attribute__((vector_size(VECTOR_BYTES), aligned(4)));
typedef float vhalf __attribute__((vector_size(VECTOR_BYTES / 2), aligned(4)));
typedef uint64_t bits_d __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t bits_f __attribute__((vector_size(VECTOR_BYTES)));

#define LANES(V) ((int)(sizeof(V) / sizeof(((V){0})[0])))
#define EACH_LANE(V) for (int i = 0; i < LANES(V); i++)
#define PRIMITIVE static inline __attribute__((always_inline))

/* Cython's `inline` is only a hint; kernels rely on it to keep their arrays in registers. */
#ifdef FASTOPT_KERNEL
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#endif

#ifdef X86
#include <immintrin.h>
#define ROOT(V, kind) return X86(sqrt, kind)(a)
#define LARGER(s, kind) return X86(max, kind)(a, b)
#define SMALLER(s, kind) return X86(min, kind)(a, b)
#define VECTOR_REGISTER "+v"
#else
#define ROOT(V, kind) EACH_LANE(V) a[i] = __builtin_sqrt(a[i]); return a
#define LARGER(s, kind) return select_##s(less_##s(b, a), a, b)
#define SMALLER(s, kind) return select_##s(less_##s(a, b), a, b)
#define VECTOR_REGISTER "+w"
#endif

/* GCC keeps a mask even when it knows that every lane is set. */
#define IS_WHOLE(V, n) (__builtin_constant_p(n) && n == LANES(V))

#if defined(__AVX512F__)
#define LOAD_FIRST(s, V, kind) return X86(maskz_loadu, kind)((1u << n) - 1, p)
#define STORE_FIRST(s, V, kind) X86(mask_storeu, kind)(p, (1u << n) - 1, a)
#define LANE_BITS_d(m) _mm512_movepi64_mask((__m512i)m)
#define LANE_BITS_f(m) _mm512_movepi32_mask((__m512i)m)
#define LANE_BITS(s, V, kind) return LANE_BITS_##s(m)
#else
#ifdef __AVX2__
#define FIRST(s) (__m256i)less_##s(lane_numbers_##s(p), splat_##s(n))
#define LOAD_FIRST(s, V, kind) return X86(maskload, kind)(p, FIRST(s))
#define STORE_FIRST(s, V, kind) X86(maskstore, kind)(p, FIRST(s), a)
#else
#define LOAD_FIRST(s, V, kind) V a = {0}; EACH_LANE(V) if (i < n) a[i] = p[i]; return a
#define STORE_FIRST(s, V, kind) EACH_LANE(V) if (i < n) p[i] = a[i]
#endif
#ifdef X86
#define LANE_BITS(s, V, kind) return X86(movemask, kind)(m)
#else
#define LANE_BITS(s, V, kind) int b = 0; EACH_LANE(V) b |= (((bits_##s)m)[i] & 1) << i; return b
#endif
#endif

/* Shuffles take literal lane numbers: INDICES_s(f, k) lists f(i, lanes, k) for each lane i. */
#define LIST2(f, n, k, i) f(i, n, k), f(i + 1, n, k)
#define LIST4(f, n, k, i) LIST2(f, n, k, i), LIST2(f, n, k, i + 2)
#define LIST8(f, n, k, i) LIST4(f, n, k, i), LIST4(f, n, k, i + 4)
#define LIST16(f, n, k, i) LIST8(f, n, k, i), LIST8(f, n, k, i + 8)
#if VECTOR_BYTES == 64
#define INDICES_d(f, k) LIST8(f, 8, k, 0)
#define INDICES_f(f, k) LIST16(f, 16, k, 0)
#elif VECTOR_BYTES == 32
#define INDICES_d(f, k) LIST4(f, 4, k, 0)
#define INDICES_f(f, k) LIST8(f, 8, k, 0)
#else
#define INDICES_d(f, k) LIST2(f, 2, k, 0)
#define INDICES_f(f, k) LIST4(f, 4, k, 0)
#endif
#define ITSELF(i, n, k) (i)
#define BLOCK(n) (n * 16 / VECTOR_BYTES)
#define ZIP_WITHIN(i, n, high) \
    ((i) - (i) % BLOCK(n) + ((i) % BLOCK(n) + high * BLOCK(n)) / 2 + (i) % 2 * n)
#define ZIP_ACROSS(i, n, high, span) (((i) & ~span) + high * span + ((i) & span ? n : 0))
#define ZIP(i, n, high, span) \
    (BLOCK(n) <= span && span < n ? ZIP_ACROSS(i, n, high, span) : ZIP_WITHIN(i, n, high))
#define ZIP_LOW(i, n, span) ZIP(i, n, 0, span)
#define ZIP_HIGH(i, n, span) ZIP(i, n, 1, span)
#define PARTNER(i, n, k) (((i) ^ k) % n)
#ifdef __clang__
#define SHUFFLE(s, a, b, f, k) __builtin_shufflevector(a, b, INDICES_##s(f, k))
#else
#define SHUFFLE(s, a, b, f, k) __builtin_shuffle(a, b, (bits_##s){INDICES_##s(f, k)})
#endif
#define SHUFFLE_BY(s, f) \
    return span == 8 ? SHUFFLE(s, a, b, f, 8) : span == 4 ? SHUFFLE(s, a, b, f, 4) \
         : span == 2 ? SHUFFLE(s, a, b, f, 2) : SHUFFLE(s, a, b, f, 1)
#define FOLD_BY(s, V, op, k) if (k < LANES(V)) a = op(a, SHUFFLE(s, a, a, PARTNER, k))
#define FOLD(s, V, op) \
    FOLD_BY(s, V, op, 8); FOLD_BY(s, V, op, 4); FOLD_BY(s, V, op, 2); FOLD_BY(s, V, op, 1); \
    return a[0]
#define PLUS(a, b) ((a) + (b))

#if defined(__FMA__)
#define PRODUCT_ERROR(V, kind) return X86(fmsub, kind)(a, b, p)
#else
#define FMA_pd __builtin_fma
#define FMA_ps __builtin_fmaf
#define PRODUCT_ERROR(V, kind) EACH_LANE(V) p[i] = FMA_##kind(a[i], b[i], -p[i]); return p
#endif

#define DEFINE_PRIMITIVES(s, T, V, kind)                                                          \
    PRIMITIVE V *vectors_##s(const T *p) { return (V *)p; }                                       \
    PRIMITIVE T *elements_##s(const V *p) { return (T *)p; }                                      \
    PRIMITIVE V splat_##s(T x) { return x - (V){0}; }                                             \
    PRIMITIVE V filled_##s(V like, double x) { return splat_##s(x); }                             \
    PRIMITIVE V zeros_##s(const T *like) { return (V){0}; }                                       \
    PRIMITIVE V lane_numbers_##s(const T *like) { return (V){INDICES_##s(ITSELF, 0)}; }           \
    PRIMITIVE T lane_##s(V a, ptrdiff_t i) { return a[i]; }                                       \
    PRIMITIVE V less_##s(V a, V b) { return (V)(a < b); }                                         \
    PRIMITIVE V at_most_##s(V a, V b) { return (V)(a <= b); }                                     \
    PRIMITIVE V equal_##s(V a, V b) { return (V)(a == b); }                                       \
    PRIMITIVE V both_##s(V a, V b) { return (V)((bits_##s)a & (bits_##s)b); }                     \
    PRIMITIVE V either_##s(V a, V b) { return (V)((bits_##s)a | (bits_##s)b); }                   \
    PRIMITIVE V invert_##s(V a) { return (V)(~(bits_##s)a); }                                     \
    PRIMITIVE V shift_left_##s(V a, int n) { return (V)((bits_##s)a << n); }                      \
    PRIMITIVE V shift_right_##s(V a, int n) { return (V)((bits_##s)a >> n); }                     \
    PRIMITIVE V select_##s(V m, V a, V b) {                                                       \
        return (V)(((bits_##s)m & (bits_##s)a) | (~(bits_##s)m & (bits_##s)b));                   \
    }                                                                                             \
    PRIMITIVE int lane_bits_##s(V m) { LANE_BITS(s, V, kind); }                                   \
    PRIMITIVE V load_##s(const T *p) { return *(const V *)p; }                                    \
    PRIMITIVE void store_##s(T *p, V a) { *(V *)p = a; }                                          \
    PRIMITIVE V load_first_##s(const T *p, ptrdiff_t n) {                                         \
        if (IS_WHOLE(V, n)) return load_##s(p);                                                   \
        LOAD_FIRST(s, V, kind);                                                                   \
    }                                                                                             \
    PRIMITIVE void store_first_##s(T *p, ptrdiff_t n, V a) {                                      \
        if (IS_WHOLE(V, n)) store_##s(p, a);                                                      \
        else STORE_FIRST(s, V, kind);                                                             \
    }                                                                                             \
    PRIMITIVE V magnitude_##s(V a) { return both_##s(a, invert_##s(splat_##s(-0.0))); }           \
    PRIMITIVE V root_##s(V a) { ROOT(V, kind); }                                                  \
    PRIMITIVE V larger_##s(V a, V b) { LARGER(s, kind); }                                         \
    PRIMITIVE V smaller_##s(V a, V b) { SMALLER(s, kind); }                                       \
    PRIMITIVE T lane_sum_##s(V a) { FOLD(s, V, PLUS); }                                           \
    PRIMITIVE T lane_max_##s(V a) { FOLD(s, V, larger_##s); }                                     \
    PRIMITIVE V zip_low_##s(V a, V b, int span) { SHUFFLE_BY(s, ZIP_LOW); }                       \
    PRIMITIVE V zip_high_##s(V a, V b, int span) { SHUFFLE_BY(s, ZIP_HIGH); }                     \
    PRIMITIVE V rounded_##s(V a) { __asm__("" : VECTOR_REGISTER(a)); return a; }                  \
    PRIMITIVE V product_error_##s(V a, V b, V p) { PRODUCT_ERROR(V, kind); }

DEFINE_PRIMITIVES(d, double, vdouble, pd)
DEFINE_PRIMITIVES(f, float, vfloat, ps)

/* GCC splits the portable widening into two halves and a merge. */
#if defined(__AVX2__)
PRIMITIVE vdouble load_widened_f(const float *p) { return X86(cvtps, pd)(*(const vhalf *)p); }
#else
PRIMITIVE vdouble load_widened_f(const float *p) {
    return __builtin_convertvector(*(const vhalf *)p, vdouble);
}
#endif
PRIMITIVE void store_narrowed_f(float *p, vdouble a) {
    *(vhalf *)p = __builtin_convertvector(a, vhalf);
}
