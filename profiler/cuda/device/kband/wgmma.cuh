#pragma once

// Hopper's matrix product, d[64, N] += a[64, K] * b[K, N] in f32, for sm_90a. K is 32 bytes. All
// 128 threads of a warpgroup make each call together.

// Only the names are needed, so a kernel pays for no header that it does not use.
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

namespace kb
{

// An operand in shared memory. Its type carries what the instruction must be told.
template <class T, bool MN_MAJOR> struct Descriptor {
    unsigned low, high;

    // Moves as a pointer into the unswizzled box would, by a multiple of 16 bytes.
    __device__ __forceinline__ Descriptor operator+(int elements) const
    {
        return {low + (elements * (int)sizeof(T) >> 4), high};
    }

    __device__ __forceinline__ unsigned long long bits() const
    {
        return (unsigned long long)high << 32 | low;
    }
};

namespace detail
{
template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;

// Bits 0-13 hold the address, 16-29 the leading offset and 32-45 the distance between groups of
// eight rows, all in units of 16 bytes. Bits 62-63 name the swizzle.
template <int SWIZZLE, bool MN_MAJOR, class T>
__device__ __forceinline__ Descriptor<T, MN_MAJOR> describe(const T *box, unsigned leading_bytes)
{
    static_assert(SWIZZLE == 32 || SWIZZLE == 64 || SWIZZLE == 128, "SWIZZLE is 32, 64 or 128");
    constexpr unsigned MODE = SWIZZLE == 128 ? 1 : SWIZZLE == 64 ? 2 : 3;
    unsigned address = (unsigned)__cvta_generic_to_shared(box) & 0x3ffff;
    return {address >> 4 | leading_bytes >> 4 << 16, 8 * SWIZZLE >> 4 | MODE << 30};
}

// The compiler does not know that the product runs on after its instruction. This keeps it from
// moving a use of the registers past a fence or a wait.
__device__ __forceinline__ void pin(float &value)
{
    asm volatile("" : "+f"(value)::"memory");
}

__device__ __forceinline__ void pin(unsigned &value)
{
    asm volatile("" : "+r"(value)::"memory");
}

template <class T, int COUNT> __device__ __forceinline__ void pin(T (&values)[COUNT])
{
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        pin(values[i]);
}
} // namespace detail

// A swizzled box with a row of SWIZZLE bytes along K for each m or n.
template <int SWIZZLE = 128, class T>
__device__ __forceinline__ Descriptor<T, false> k_major(const T *box)
{
    return detail::describe<SWIZZLE, false>(box, 16);
}

// Swizzled boxes, one after another, with `rows` rows of SWIZZLE bytes along M or N: one for each
// k.
template <int SWIZZLE = 128, class T>
__device__ __forceinline__ Descriptor<T, true> mn_major(const T *boxes, int rows)
{
    static_assert(sizeof(T) == 2, "8-bit operands must be k_major");
    return detail::describe<SWIZZLE, true>(boxes, rows * SWIZZLE);
}

// Plain zeros can sink past a loop of products, and then ptxas runs those one at a time.
template <int R> __device__ __forceinline__ void wgmma_zero(float (&d)[R])
{
#pragma unroll
    for (int i = 0; i < R; i++)
        d[i] = 0;
    detail::pin(d);
}

// Before the first product, and after other code has touched the arrays, which are the accumulators
// and any operand in registers.
template <class... Array> __device__ __forceinline__ void wgmma_fence(Array &...arrays)
{
    (detail::pin(arrays), ...);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void wgmma_commit()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Until all but the last PENDING groups are done. The arrays are those that are read next.
template <int PENDING = 0, class... Array>
__device__ __forceinline__ void wgmma_wait(Array &...arrays)
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
    (detail::pin(arrays), ...);
}

// wgmma(d, a, b, add): `a` is a descriptor or four words in registers, and without `add` the
// product replaces d. An instruction lists each register of d, so there is an overload for each N.
// clang-format off
#define KB_D4 "%0, %1, %2, %3"
#define KB_D8 KB_D4 ", %4, %5, %6, %7"
#define KB_D16 KB_D8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define KB_D24 KB_D16 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define KB_D32 KB_D24 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define KB_D40 KB_D32 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define KB_D48 KB_D40 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define KB_D56 KB_D48 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define KB_D64 KB_D56 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define KB_D80 KB_D64 ", %64, %65, %66, %67, %68, %69, %70, %71" \
    ", %72, %73, %74, %75, %76, %77, %78, %79"
#define KB_D96 KB_D80 ", %80, %81, %82, %83, %84, %85, %86, %87" \
    ", %88, %89, %90, %91, %92, %93, %94, %95"
#define KB_D112 KB_D96 ", %96, %97, %98, %99, %100, %101, %102, %103" \
    ", %104, %105, %106, %107, %108, %109, %110, %111"
#define KB_D128 KB_D112 ", %112, %113, %114, %115, %116, %117, %118, %119" \
    ", %120, %121, %122, %123, %124, %125, %126, %127"

#define KB_F4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define KB_F16(i) KB_F4(i), KB_F4(i + 4), KB_F4(i + 8), KB_F4(i + 12)
#define KB_F64(i) KB_F16(i), KB_F16(i + 16), KB_F16(i + 32), KB_F16(i + 48)

// Only the 16-bit forms take the operands that say what is transposed.
#define KB_BY_TYPE(N, R, operands, transposed, ...)                                                \
    if constexpr (detail::same<T, __nv_bfloat16>)                                                  \
        KB_ISSUE(N, R, "k16.f32.bf16.bf16", operands transposed, __VA_ARGS__);                     \
    else if constexpr (detail::same<T, __half>)                                                    \
        KB_ISSUE(N, R, "k16.f32.f16.f16", operands transposed, __VA_ARGS__);                       \
    else if constexpr (detail::same<T, __nv_fp8_e4m3>)                                             \
        KB_ISSUE(N, R, "k32.f32.e4m3.e4m3", operands, __VA_ARGS__);                                \
    else if constexpr (detail::same<T, __nv_fp8_e5m2>)                                             \
        KB_ISSUE(N, R, "k32.f32.e5m2.e5m2", operands, __VA_ARGS__);                                \
    else                                                                                           \
        static_assert(sizeof(T) == 0, "operands are __nv_bfloat16, __half or __nv_fp8_*")

#define KB_ISSUE(N, R, form, operands, ...)                                                        \
    asm volatile("{\n.reg .pred add;\nsetp.ne.b32 add, %" #R ", 0;\n"                              \
                 "wgmma.mma_async.sync.aligned.m64n" #N form " {" KB_D##R "}, " operands ";\n}"    \
                 : __VA_ARGS__)

// R is N / 2, the accumulator's length, and I1 to I6 number the operands after %R.
#define KB_WGMMA(N, R, I1, I2, I3, I4, I5, I6, ...)                                                \
    template <class T, bool MN_A, bool MN_B>                                                       \
    __device__ __forceinline__ void wgmma(float (&d)[R], Descriptor<T, MN_A> a,                    \
                                          Descriptor<T, MN_B> b, bool add = true)                  \
    {                                                                                              \
        KB_BY_TYPE(N, R, "%" #I1 ", %" #I2 ", add, 1, 1", ", %" #I3 ", %" #I4,                     \
                   __VA_ARGS__ : "r"((int)add), "l"(a.bits()), "l"(b.bits()), "n"((int)MN_A),      \
                   "n"((int)MN_B));                                                                \
    }                                                                                              \
    template <class T, bool MN_B>                                                                  \
    __device__ __forceinline__ void wgmma(float (&d)[R], const unsigned *a, Descriptor<T, MN_B> b, \
                                          bool add = true)                                         \
    {                                                                                              \
        KB_BY_TYPE(N, R, "{%" #I1 ", %" #I2 ", %" #I3 ", %" #I4 "}, %" #I5 ", add, 1, 1",          \
                   ", %" #I6, __VA_ARGS__ : "r"((int)add), "r"(a[0]), "r"(a[1]), "r"(a[2]),        \
                   "r"(a[3]), "l"(b.bits()), "n"((int)MN_B));                                      \
    }

KB_WGMMA(8, 4, 5, 6, 7, 8, 9, 10, KB_F4(0))
KB_WGMMA(16, 8, 9, 10, 11, 12, 13, 14, KB_F4(0), KB_F4(4))
KB_WGMMA(32, 16, 17, 18, 19, 20, 21, 22, KB_F16(0))
KB_WGMMA(48, 24, 25, 26, 27, 28, 29, 30, KB_F16(0), KB_F4(16), KB_F4(20))
KB_WGMMA(64, 32, 33, 34, 35, 36, 37, 38, KB_F16(0), KB_F16(16))
KB_WGMMA(80, 40, 41, 42, 43, 44, 45, 46, KB_F16(0), KB_F16(16), KB_F4(32), KB_F4(36))
KB_WGMMA(96, 48, 49, 50, 51, 52, 53, 54, KB_F16(0), KB_F16(16), KB_F16(32))
KB_WGMMA(112, 56, 57, 58, 59, 60, 61, 62, KB_F16(0), KB_F16(16), KB_F16(32), KB_F4(48), KB_F4(52))
KB_WGMMA(128, 64, 65, 66, 67, 68, 69, 70, KB_F64(0))
KB_WGMMA(160, 80, 81, 82, 83, 84, 85, 86, KB_F64(0), KB_F16(64))
KB_WGMMA(192, 96, 97, 98, 99, 100, 101, 102, KB_F64(0), KB_F16(64), KB_F16(80))
KB_WGMMA(224, 112, 113, 114, 115, 116, 117, 118, KB_F64(0), KB_F16(64), KB_F16(80), KB_F16(96))
KB_WGMMA(256, 128, 129, 130, 131, 132, 133, 134, KB_F64(0), KB_F64(64))
// clang-format on

// Where d[i] of this thread lies in the 64 by N tile. The block must be one-dimensional.
__device__ __forceinline__ int accumulator_row(int i)
{
    return threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4 + i / 2 % 2 * 8;
}

__device__ __forceinline__ int accumulator_col(int i)
{
    return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
}

// Two 16-bit floats in a word, as they lie in memory.
template <class T> __device__ __forceinline__ unsigned pack(float first, float second)
{
    static_assert(detail::same<T, __nv_bfloat16> || detail::same<T, __half>,
                  "T is __nv_bfloat16 or __half");
    unsigned word;
    if constexpr (detail::same<T, __half>)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
    return word;
}

// Rounds an accumulator into N / 64 boxes of 64 by 64 with the 128-byte swizzle, one after another,
// as a TMA store or k_major takes them. A warp writes only its own 16 rows.
template <class T, int R>
__device__ __forceinline__ void store_accumulator(T *boxes, const float (&d)[R])
{
    static_assert(R % 32 == 0, "N must be a multiple of 64");
    unsigned lane = threadIdx.x % 32;
    unsigned row = threadIdx.x % 128 / 32 * 16 + lane % 16;
    unsigned start = (unsigned)__cvta_generic_to_shared(boxes) + row * 128;
#pragma unroll
    for (int i = 0; i < R; i += 8) {
        unsigned chunk = (i % 32 / 4 + lane / 16) ^ lane % 8;
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                     :
                     : "r"(start + i / 32 * 8192 + chunk * 16), "r"(pack<T>(d[i], d[i + 1])),
                       "r"(pack<T>(d[i + 2], d[i + 3])), "r"(pack<T>(d[i + 4], d[i + 5])),
                       "r"(pack<T>(d[i + 6], d[i + 7]))
                     : "memory");
    }
}

// A warpgroup gives up registers, or waits for those that another gave up, to have COUNT a thread.
template <int COUNT> __device__ __forceinline__ void lower_registers()
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> __device__ __forceinline__ void raise_registers()
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

} // namespace kb
