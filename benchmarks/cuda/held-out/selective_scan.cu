// Mamba's selective scan. Each channel has a state h of 16 numbers in f32, which starts at zero.
// At each step, with dt = softplus(delta):
//     h = exp(dt * a) * h + dt * u * b
//     y = (dot(c, h) + d * u) * silu(z)
// The case is Mamba 2.8B's. Some of `a` is near 0, so that a state can outlast the whole sequence.

// kband: case batch=2 seq=2048 channels=5120
// kband: check batch=1 seq=1003 channels=136
// kband: check batch=2 seq=5 channels=8
// kband: assume channels % 8 == 0
// kband: in u bf16[batch, seq, channels]
// kband: in delta bf16[batch, seq, channels] normal(-3, 1)
// kband: in a f32[channels, 16] range(-16, 0)
// kband: in b bf16[batch, seq, 16] normal(0, 1)
// kband: in c bf16[batch, seq, 16] normal(0, 1)
// kband: in d f32[channels] range(0.5, 1.5)
// kband: in z bf16[batch, seq, channels]
// kband: out y bf16[batch, seq, channels]
// kband: flops batch * seq * channels * (7 * 16 + 10)
// kband: bytes batch * seq * (8 * channels + 64) + 68 * channels

// kband: tune BLOCK = 64, 32, 128, 256 for tiling
// kband: launch selective_scan<<<dim3(cdiv(channels, BLOCK), batch), BLOCK>>>(u, delta, a, b, c, d, z, y, seq, channels)

#include <cuda_bf16.h>

#define BLOCK 64

constexpr int STATE = 16;

// A thread walks one channel, with its state in registers.
__global__ void selective_scan(const __nv_bfloat16 *__restrict__ u,
                               const __nv_bfloat16 *__restrict__ delta, const float *__restrict__ a,
                               const __nv_bfloat16 *__restrict__ b,
                               const __nv_bfloat16 *__restrict__ c, const float *__restrict__ d,
                               const __nv_bfloat16 *__restrict__ z, __nv_bfloat16 *__restrict__ y,
                               int seq, int channels)
{
    int channel = blockIdx.x * BLOCK + threadIdx.x;
    if (channel >= channels)
        return;

    float rates[STATE];
    for (int i = 0; i < STATE; i++)
        rates[i] = a[channel * STATE + i];
    float skip = d[channel];

    float h[STATE] = {};
    for (int step = 0; step < seq; step++) {
        size_t token = (size_t)blockIdx.y * seq + step;
        size_t at = token * channels + channel;
        float input = __bfloat162float(u[at]);
        float gate = __bfloat162float(z[at]);
        float dt = log1pf(expf(__bfloat162float(delta[at])));

        float sum = skip * input;
        for (int i = 0; i < STATE; i++) {
            h[i] = expf(dt * rates[i]) * h[i] + dt * input * __bfloat162float(b[token * STATE + i]);
            sum += h[i] * __bfloat162float(c[token * STATE + i]);
        }
        y[at] = __float2bfloat16(sum * gate / (1.0f + expf(-gate)));
    }
}
