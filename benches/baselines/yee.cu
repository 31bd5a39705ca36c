// Maxwell's equations by Yee's scheme in a periodic cube, in CUDA C++. Each component has an array of its own, and
// each of a step's two launches updates three of them in place.
//
//     yee EXPECTED STRIDE STEPS REPEATS SIDE
//
// The side is a multiple of 128. EXPECTED holds every STRIDE-th value of the six arrays after the steps, and the
// error is the largest difference from those.
#include "schedules.cuh"

constexpr float COURANT = 0.5f;

// The same as in `src/further.rs`.
__device__ float noise(unsigned index) {
    unsigned bits = index * 0x9e3779b1u;
    bits = (bits ^ (bits >> 15)) * 0x85ebca6bu;
    bits = (bits ^ (bits >> 13)) * 0xc2b2ae35u;
    return (bits >> 16) / 65536.0f - 0.5f;
}

__global__ void start(float *fields) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    fields[index] = noise(index);
}

// Advances E from the H behind it if TOWARDS is -1, and H from the E ahead of it if TOWARDS is 1.
template <int TOWARDS> __global__ void one_stage(float *__restrict__ own, const float *__restrict__ other, int side) {
    const int i = blockIdx.z * blockDim.z + threadIdx.z, j = blockIdx.y * blockDim.y + threadIdx.y,
              k = blockIdx.x * blockDim.x + threadIdx.x;
    const auto next = [&](int at) { return TOWARDS < 0 ? (at == 0 ? side : at) - 1 : (at + 1 == side ? 0 : at + 1); };
    const int cells = side * side * side, cell = (i * side + j) * side + k;
    const int x = (next(i) * side + j) * side + k, y = (i * side + next(j)) * side + k, z = (i * side + j) * side + next(k);
    const float *const fx = other, *const fy = other + cells, *const fz = other + 2 * cells;
    const float new_x = own[cell] + COURANT * ((fz[cell] - fz[y]) - (fy[cell] - fy[z]));
    const float new_y = own[cells + cell] + COURANT * ((fx[cell] - fx[z]) - (fz[cell] - fz[x]));
    const float new_z = own[2 * cells + cell] + COURANT * ((fy[cell] - fy[x]) - (fx[cell] - fx[y]));
    own[cell] = new_x;
    own[cells + cell] = new_y;
    own[2 * cells + cell] = new_z;
}

int main(int count, char **arguments) {
    if (count != 6) {
        fprintf(stderr, "usage: yee EXPECTED STRIDE STEPS REPEATS SIDE\n");
        return 2;
    }
    const int side = atoi(arguments[5]), cells = side * side * side;
    const std::vector<float> expected = read_file<float>(arguments[1]);
    float *const fields = allocate<float>(6 * cells), *const e = fields, *const h = fields + 3 * cells;

    Trial trial(atoi(arguments[3]), atoi(arguments[4]));
    trial.reset = [&] { start<<<6 * cells / 256, 256, 0, trial.stream>>>(fields); };
    trial.error = [&] { return Trial::sampled_error(fields, atoi(arguments[2]), expected); };
    for (const dim3 block : {dim3(32, 4, 2), dim3(32, 4, 4), dim3(64, 2, 2), dim3(128, 2, 1)})
        trial.graph("graph-" + std::to_string(block.x) + "-wide", block.x * block.y * block.z, [&](int) {
            const dim3 grid(side / block.x, side / block.y, side / block.z);
            one_stage<-1><<<grid, block, 0, trial.stream>>>(e, h, side);
            one_stage<1><<<grid, block, 0, trial.stream>>>(h, e, side);
        });
}
