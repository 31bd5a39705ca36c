// Lid-driven cavities by lattice Boltzmann in CUDA C++: a column for each direction, and a launch for each step.
//
//     lbm EXPECTED STRIDE STEPS REPEATS EXTENT...
//
// Two equal extents give D2Q9, and three D3Q19. They are multiples of 256. EXPECTED holds the second value of every
// STRIDE-th cell after the steps, and the error is the largest difference from those.
#include "schedules.cuh"

constexpr float OMEGA = 1.6f, LID = 0.1f;

// Axis 0 is the slowest, and has the lid at its end. A plane has no axis 1.
template <int Q> __host__ __device__ constexpr int velocity(int q, int axis) {
    constexpr int PLANE[9][3] = {{0, 0, 0}, {0, 0, 1}, {0, 0, -1}, {1, 0, 0}, {-1, 0, 0}, {1, 0, 1}, {-1, 0, -1}, {1, 0, -1}, {-1, 0, 1}};
    constexpr int SOLID[19][3] = {{0, 0, 0},  {0, 0, 1},   {0, 0, -1}, {0, 1, 0},   {0, -1, 0}, {1, 0, 0}, {-1, 0, 0},
                                  {0, 1, 1},  {0, -1, -1}, {0, 1, -1}, {0, -1, 1},  {1, 0, 1},  {-1, 0, -1}, {1, 0, -1},
                                  {-1, 0, 1}, {1, 1, 0},   {-1, -1, 0}, {1, -1, 0}, {-1, 1, 0}};
    return Q == 9 ? PLANE[q % 9][axis] : SOLID[q][axis];
}

template <int Q> __host__ __device__ constexpr float weight(int q) {
    if (Q == 9) return q == 0 ? 4.0f / 9 : q < 5 ? 1.0f / 9 : 1.0f / 36;
    return q == 0 ? 1.0f / 3 : q < 7 ? 1.0f / 18 : 1.0f / 36;
}

template <int Q> __global__ void come_to_rest(float *columns, int cells) {
    for (int q = 0; q < Q; q++) columns[q * cells + blockIdx.x * blockDim.x + threadIdx.x] = weight<Q>(q);
}

template <int Q> __global__ void one_step(const float *__restrict__ from, float *__restrict__ to, int side) {
    const int rows = Q == 9 ? 1 : side, cells = side * rows * side;
    const int place[3] = {int(Q == 9 ? blockIdx.y : blockIdx.z), Q == 9 ? 0 : int(blockIdx.y), int(blockIdx.x * blockDim.x + threadIdx.x)};
    const int cell = (place[0] * rows + place[1]) * side + place[2];
    float f[Q], density = 0, flow[3] = {};
#pragma unroll
    for (int q = 0; q < Q; q++) {
        bool wall = false;
        for (int axis = 0; axis < 3; axis++)
            if (const int c = velocity<Q>(q, axis)) wall |= place[axis] == (c > 0 ? 0 : side - 1);
        const int opposite = q == 0 ? 0 : q % 2 ? q + 1 : q - 1;
        const int upstream = cell - (velocity<Q>(q, 0) * rows + velocity<Q>(q, 1)) * side - velocity<Q>(q, 2);
        f[q] = from[wall ? opposite * cells + cell : q * cells + upstream];
        if (velocity<Q>(q, 0) < 0 && velocity<Q>(q, 2) && place[0] == side - 1) f[q] += 6 * weight<Q>(q) * velocity<Q>(q, 2) * LID;
        density += f[q];
        for (int axis = 0; axis < 3; axis++)
            if (const int c = velocity<Q>(q, axis)) flow[axis] += c * f[q];
    }
    const float inverse = 1 / density;
    float base = 1;
    for (int axis = 0; axis < 3; axis++)
        if (Q != 9 || axis != 1) flow[axis] *= inverse, base -= 1.5f * flow[axis] * flow[axis];
#pragma unroll
    for (int q = 0; q < Q; q++) {
        float along = 0;
        for (int axis = 0; axis < 3; axis++)
            if (const int c = velocity<Q>(q, axis)) along += 3 * c * flow[axis];
        to[q * cells + cell] = f[q] + OMEGA * (weight<Q>(q) * density * (base + along + 0.5f * along * along) - f[q]);
    }
}

template <int Q> void run_all(Trial trial, int side, int stride, const std::vector<float> &expected) {
    const int cells = Q == 9 ? side * side : side * side * side;
    float *const copies[2] = {allocate<float>(size_t(Q) * cells), allocate<float>(size_t(Q) * cells)};
    trial.reset = [&] { come_to_rest<Q><<<cells / 256, 256, 0, trial.stream>>>(copies[0], cells); };
    trial.error = [&] { return Trial::sampled_error(copies[trial.steps % 2] + cells, stride, expected); };
    for (const int threads : {64, 128, 256})
        trial.graph("graph", threads, [&](int done) {
            const dim3 grid(side / threads, side, Q == 9 ? 1 : side);
            one_step<Q><<<grid, threads, 0, trial.stream>>>(copies[done % 2], copies[1 - done % 2], side);
        });
}

int main(int count, char **arguments) {
    if (count != 7 && count != 8) {
        fprintf(stderr, "usage: lbm EXPECTED STRIDE STEPS REPEATS EXTENT...\n");
        return 2;
    }
    (count == 7 ? run_all<9> : run_all<19>)(Trial(atoi(arguments[3]), atoi(arguments[4])), atoi(arguments[5]),
                                            atoi(arguments[2]), read_file<float>(arguments[1]));
}
