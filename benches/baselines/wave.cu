// An acoustic wave in a cube with zeros beyond its faces, in CUDA C++. Each step overwrites the one before last.
//
//     wave EXPECTED STRIDE STEPS REPEATS SIDE RADIUS
//
// The side is a multiple of 64, and the radius 2 or 4. EXPECTED holds every STRIDE-th pressure after the steps, and
// the error is the largest difference from those.
#include "schedules.cuh"

__global__ void start(float *now, float *before, float *speeds, int side) {
    const int cell = blockIdx.x * blockDim.x + threadIdx.x, plane = cell / side / side;
    const int z = plane - side / 2, y = cell / side % side - side / 2, x = cell % side - side / 2;
    now[cell] = before[cell] = 1 / (1 + (x * x + y * y + z * z) / 16.0f);
    speeds[cell] = 0.05f + 0.1f * plane / side;
}

template <int RADIUS>
__global__ void one_step(const float *__restrict__ now, float *__restrict__ other, const float *__restrict__ speeds, int side) {
    constexpr float WEIGHTS[2][5] = {{-2.5f, 4.0f / 3, -1.0f / 12}, {-205.0f / 72, 1.6f, -0.2f, 8.0f / 315, -1.0f / 560}};
    const int place[3] = {int(blockIdx.z * blockDim.z + threadIdx.z), int(blockIdx.y * blockDim.y + threadIdx.y),
                          int(blockIdx.x * blockDim.x + threadIdx.x)};
    const int cell = (place[0] * side + place[1]) * side + place[2], strides[3] = {side * side, side, 1};
    float sum = 3 * WEIGHTS[RADIUS / 4][0] * now[cell];
#pragma unroll
    for (int away = 1; away <= RADIUS; away++) {
        float around = 0;
        for (int axis = 0; axis < 3; axis++) {
            around += place[axis] >= away ? now[cell - away * strides[axis]] : 0;
            around += place[axis] + away < side ? now[cell + away * strides[axis]] : 0;
        }
        sum += WEIGHTS[RADIUS / 4][away] * around;
    }
    other[cell] = 2 * now[cell] - other[cell] + speeds[cell] * sum;
}

int main(int count, char **arguments) {
    if (count != 7) {
        fprintf(stderr, "usage: wave EXPECTED STRIDE STEPS REPEATS SIDE RADIUS\n");
        return 2;
    }
    const int side = atoi(arguments[5]), cells = side * side * side;
    const std::vector<float> expected = read_file<float>(arguments[1]);
    float *const copies[2] = {allocate<float>(cells), allocate<float>(cells)}, *const speeds = allocate<float>(cells);

    Trial trial(atoi(arguments[3]), atoi(arguments[4]));
    trial.reset = [&] { start<<<cells / 256, 256, 0, trial.stream>>>(copies[0], copies[1], speeds, side); };
    trial.error = [&] { return Trial::sampled_error(copies[trial.steps % 2], atoi(arguments[2]), expected); };
    const auto kernel = atoi(arguments[6]) == 2 ? one_step<2> : one_step<4>;
    for (const dim3 block : {dim3(32, 4, 2), dim3(32, 4, 4), dim3(64, 2, 2), dim3(32, 8, 4)})
        trial.graph("graph-" + std::to_string(block.x) + "-wide", block.x * block.y * block.z, [&](int done) {
            const dim3 grid(side / block.x, side / block.y, side / block.z);
            kernel<<<grid, block, 0, trial.stream>>>(copies[done % 2], copies[1 - done % 2], speeds, side);
        });
}
