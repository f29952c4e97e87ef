// A stable sort of each row, largest first: values[i, j] = x[i, indices[i, j]], and equal values
// keep their order. The case is top-p sampling over Llama 3's vocabulary.

// kband: case rows=64 cols=128256
// kband: check rows=5 cols=20011
// kband: check rows=3 cols=70001 x=values(-2, -0.5, 1, 3)
// kband: check rows=3 cols=5
// kband: assume cols <= 131072
// kband: in x f32[rows, cols]
// kband: out values f32[rows, cols]
// kband: out indices i64[rows, cols]
// kband: tolerance exact
// kband: bytes 16 * rows * cols

// kband: tune TILE = 1024, 256, 512 for tiling
// kband: let count = rows * cols
// kband: scratch keys f32[2, rows, cols]
// kband: scratch origins i64[2, rows, cols]
// kband: launch sort_tiles<<<dim3(cdiv(cols, TILE), rows), TILE>>>(x, cols <= TILE ? values : keys, cols <= TILE ? indices : origins, cols)
// kband: repeat PASS = 0..9
// kband: let run = TILE << PASS
// kband: let from = PASS % 2 * count
// kband: let to = count - from
// kband: let last = 2 * run >= cols
// kband: launch merge_runs<<<dim3(cdiv(cols, 256), rows), 256>>>(keys + from, origins + from, last ? values : keys + to, last ? indices : origins + to, cols, run) if run < cols
// kband: end

#define TILE 1024

// Where keys[at] goes when its sorted run is merged with the neighbouring one. It moves past the
// keys there that come before it, and on a tie the left run comes first.
__device__ int merged_place(const float *keys, int at, int run, int length)
{
    int pair = at / (2 * run) * (2 * run);
    bool on_left = at < pair + run;
    int other = on_left ? min(pair + run, length) : pair;
    int low = other;
    int high = min(other + run, length);
    float key = keys[at];
    while (low < high) {
        int middle = (low + high) / 2;
        if (on_left ? keys[middle] > key : keys[middle] >= key)
            low = middle + 1;
        else
            high = middle;
    }
    return (on_left ? at : at - run) + low - other;
}

// A merge sort of each tile in shared memory. A thread follows its own key from place to place.
__global__ void sort_tiles(const float *__restrict__ x, float *__restrict__ keys,
                           long long *__restrict__ origins, int cols)
{
    __shared__ float tile[TILE];
    int col0 = blockIdx.x * TILE;
    int length = min(TILE, cols - col0);
    size_t first = (size_t)blockIdx.y * cols + col0;
    int place = threadIdx.x;
    bool inside = place < length;
    float key = inside ? x[first + place] : 0.0f;

    for (int run = 1; run < length; run *= 2) {
        tile[place] = key;
        __syncthreads();
        if (inside)
            place = merged_place(tile, place, run, length);
        __syncthreads();
    }
    if (inside) {
        keys[first + place] = key;
        origins[first + place] = col0 + threadIdx.x;
    }
}

__global__ void merge_runs(const float *__restrict__ keys, const long long *__restrict__ origins,
                           float *__restrict__ new_keys, long long *__restrict__ new_origins,
                           int cols, int run)
{
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (col >= cols)
        return;

    size_t first = (size_t)blockIdx.y * cols;
    int place = merged_place(keys + first, col, run, cols);
    new_keys[first + place] = keys[first + col];
    new_origins[first + place] = origins[first + col];
}
