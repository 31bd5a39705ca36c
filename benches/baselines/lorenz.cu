// An ensemble of Lorenz systems that differ in rho, with a thread for each and classical Runge-Kutta steps.
//
//     lorenz EXPECTED STRIDE STEPS REPEATS MEMBERS
//
// EXPECTED holds x of every STRIDE-th member after the steps.
#include "schedules.cuh"

constexpr float DT = 0.001f, SIGMA = 10.0f, BETA = 8.0f / 3.0f, LARGEST_RHO = 21.0f;

__device__ float3 rates(float3 at, float rho) {
    return {SIGMA * (at.y - at.x), at.x * (rho - at.z) - at.y, at.x * at.y - BETA * at.z};
}

__device__ float3 along(float3 from, float length, float3 direction) {
    return {from.x + length * direction.x, from.y + length * direction.y, from.z + length * direction.z};
}

__global__ void integrate(float *states, int members, int steps) {
    const int member = blockIdx.x * blockDim.x + threadIdx.x;
    if (member >= members) return;
    const float rho = LARGEST_RHO * (float(member) / float(members));
    float3 at{1.0f, 0.0f, 0.0f};
    for (int step = 0; step < steps; step++) {
        const float3 k1 = rates(at, rho), k2 = rates(along(at, DT / 2, k1), rho);
        const float3 k3 = rates(along(at, DT / 2, k2), rho), k4 = rates(along(at, DT, k3), rho);
        at = along(at, DT / 6, along(along(along(k1, 2.0f, k2), 2.0f, k3), 1.0f, k4));
    }
    states[member] = at.x, states[members + member] = at.y, states[2 * members + member] = at.z;
}

int main(int count, char **arguments) {
    if (count != 6) {
        fprintf(stderr, "usage: lorenz EXPECTED STRIDE STEPS REPEATS MEMBERS\n");
        return 2;
    }
    const std::vector<float> expected = read_file<float>(arguments[1]);
    const int members = atoi(arguments[5]);
    float *states = allocate<float>(3 * size_t(members));
    Trial trial(atoi(arguments[3]), atoi(arguments[4]));
    trial.reset = [] {};
    trial.error = [&] { return Trial::sampled_error(states, atoi(arguments[2]), expected); };
    for (const int threads : {64, 128, 256, 512}) {
        trial.time("one-launch", threads, [&] {
            integrate<<<(members + threads - 1) / threads, threads, 0, trial.stream>>>(states, members, trial.steps);
            return cudaGetLastError();
        });
    }
}
