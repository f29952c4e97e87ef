// The k largest of each row, largest first, and their columns. A row holds no value twice, so there
// is one right answer. The case is top-k sampling over Llama 3's vocabulary.

// kband: case rows=512 cols=128256 k=50
// kband: check rows=37 cols=1003 k=37
// kband: check rows=2 cols=50021 k=50 x=sorted
// kband: check rows=3 cols=5 k=5
// kband: assume k <= 50
// kband: assume k <= cols
// kband: in x f32[rows, cols] unique
// kband: out values f32[rows, k]
// kband: out indices i64[rows, k]
// kband: tolerance exact
// kband: bytes 4 * rows * cols + 12 * rows * k

// kband: tune BLOCK = 1024, 256, 512 for tiling
// kband: launch topk<<<rows, BLOCK>>>(x, values, indices, cols, k)

#define BLOCK 1024

struct Entry {
    float value;
    int col;
};

__device__ Entry larger(Entry a, Entry b)
{
    return b.value > a.value ? b : a;
}

// The largest of this thread's columns that is under the limit.
__device__ Entry own_largest(const float *x, int cols, float limit)
{
    Entry best = {-INFINITY, -1};
    for (int col = threadIdx.x; col < cols; col += BLOCK)
        if (x[col] < limit)
            best = larger(best, {x[col], col});
    return best;
}

// Every thread gets the largest.
__device__ Entry block_largest(Entry best)
{
    __shared__ Entry partial[BLOCK / 32];
    for (int step = 16; step > 0; step /= 2)
        best = larger(best, {__shfl_xor_sync(0xffffffff, best.value, step),
                             __shfl_xor_sync(0xffffffff, best.col, step)});
    if (threadIdx.x % 32 == 0)
        partial[threadIdx.x / 32] = best;
    __syncthreads();

    best = partial[0];
    for (int warp = 1; warp < BLOCK / 32; warp++)
        best = larger(best, partial[warp]);
    __syncthreads(); // The next call overwrites partial.
    return best;
}

// A block for each row. Each thread offers its largest, and only the one whose offer is taken looks
// through its columns again.
__global__ void __launch_bounds__(BLOCK)
    topk(const float *__restrict__ x, float *__restrict__ values, long long *__restrict__ indices,
         int cols, int k)
{
    x += (size_t)blockIdx.x * cols;
    values += (size_t)blockIdx.x * k;
    indices += (size_t)blockIdx.x * k;

    Entry offer = own_largest(x, cols, INFINITY);
    for (int rank = 0; rank < k; rank++) {
        Entry taken = block_largest(offer);
        if (taken.col == offer.col) {
            values[rank] = taken.value;
            indices[rank] = taken.col;
            offer = own_largest(x, cols, taken.value);
        }
    }
}
