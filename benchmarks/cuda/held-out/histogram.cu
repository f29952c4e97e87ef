// How often each token occurs: counts[t] is the number of i with tokens[i] == t.
// The case counts a shard of a corpus over GPT-2's vocabulary, with every token equally likely.
// One check repeats a token often enough to overflow a narrow counter in each SM.

// kband: case n=67108864 bins=50257
// kband: check n=100003 bins=1003
// kband: check n=10000003 bins=50257 tokens=values(50256)
// kband: check n=5 bins=3
// kband: assume bins <= 50257
// kband: in tokens i32[n] range(0, bins)
// kband: out counts i32[bins]
// kband: bytes 4 * (n + bins)

// kband: tune BLOCK = 256, 128, 512, 1024 for tiling
// kband: zero counts
// kband: launch histogram<<<cdiv(n, BLOCK), BLOCK>>>(tokens, counts, n)

#define BLOCK 256

// With so many bins, threads seldom meet at one.
__global__ void histogram(const int *__restrict__ tokens, int *__restrict__ counts, size_t n)
{
    size_t i = (size_t)blockIdx.x * BLOCK + threadIdx.x;
    if (i < n)
        atomicAdd(&counts[tokens[i]], 1);
}
