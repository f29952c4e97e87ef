// A sparse matrix in CSR form times a dense one: y[i] is the sum of weights[e] * x[columns[e]] for
// e from starts[i] up to starts[i + 1]. A row may be empty, and its columns are in no order and may
// repeat. The case is a graph convolution of about ogbn-arxiv's size, with random edges.

// kband: case nodes=169343 degree=14 features=128
// kband: check nodes=1003 degree=1 features=68
// kband: check nodes=211 degree=75 features=128
// kband: check nodes=3 degree=2 features=4
// kband: assume features % 4 == 0
// kband: assume features <= 128
// kband: assume degree <= nodes
// kband: const edges = nodes * degree
// kband: in starts i32[nodes + 1] offsets(edges)
// kband: in columns i32[edges] range(0, nodes)
// kband: in weights f32[edges] range(-1, 1)
// kband: in x f32[nodes, features]
// kband: out y f32[nodes, features]
// kband: flops 2 * edges * features
// kband: bytes 4 * (nodes + 1) + 8 * edges + 8 * nodes * features

// kband: tune BLOCK_ROWS = 8, 4, 16, 32 for tiling
// kband: launch spmm<<<cdiv(nodes, BLOCK_ROWS), dim3(32, BLOCK_ROWS)>>>(starts, columns, weights, x, y, nodes, features)

#define BLOCK_ROWS 8

// A warp for each row, with its lanes across the features so that reads of x are coalesced.
__global__ void spmm(const int *__restrict__ starts, const int *__restrict__ columns,
                     const float *__restrict__ weights, const float *__restrict__ x,
                     float *__restrict__ y, int nodes, int features)
{
    int row = blockIdx.x * BLOCK_ROWS + threadIdx.y;
    if (row >= nodes)
        return;

    int start = starts[row];
    int end = starts[row + 1];
    for (int feature = threadIdx.x; feature < features; feature += 32) {
        float sum = 0.0f;
        for (int edge = start; edge < end; edge++)
            sum += weights[edge] * x[(size_t)columns[edge] * features + feature];
        y[(size_t)row * features + feature] = sum;
    }
}
