// A grid's barrier and sum, on blocks of 256 threads, and the host's wait for a launch.
//
//     waits THREADS STEPS REPEATS
//
// Thread i starts with the value i, and each sum moves it half way to the mean. The error is the
// largest distance from that at the end.
#include <chrono>

#include "schedules.cuh"
#include "sums.cuh"

constexpr int BLOCK = 256;
constexpr int ROUND_TRIPS = 2000;

__global__ void barriers(int steps) {
    const auto grid = cooperative_groups::this_grid();
    for (int done = 0; done < steps; done++) grid.sync();
}

__global__ void sums(double *values, double *totals, double share, int steps) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    GridSum sum{totals};
    double value = index;
    for (int done = 0; done < steps; done++) value = 0.5 * (value + share * sum(value));
    values[index] = value;
}

__global__ void echo(int message, int *reply) { *reply = message; }

// The message is an argument, and the reply goes to pinned memory.
void round_trips(const Trial &trial) {
    int *reply, wrong = 0;
    CHECK(cudaMallocHost(&reply, sizeof *reply));
    std::string times;
    for (int repeat = 0; repeat <= trial.repeats; repeat++) {
        const auto began = std::chrono::steady_clock::now();
        for (int message = 1; message <= ROUND_TRIPS; message++) {
            echo<<<1, 1, 0, trial.stream>>>(message, reply);
            CHECK(cudaStreamSynchronize(trial.stream));
            wrong |= *reply != message;
        }
        const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - began;
        if (repeat > 0) times += " " + std::to_string(time.count() / ROUND_TRIPS);
    }
    printf("launch %d%s\n", wrong, times.c_str());
}

int main(int count, char **arguments) {
    if (count != 4) {
        fprintf(stderr, "usage: waits THREADS STEPS REPEATS\n");
        return 2;
    }
    const int threads = atoi(arguments[1]);
    double *const values = allocate<double>(threads), *const totals = allocate<double>(3);
    Trial trial(atoi(arguments[2]), atoi(arguments[3]));
    trial.reset = [&] { CHECK(cudaMemsetAsync(totals, 0, 3 * sizeof(double), trial.stream)); };
    trial.error = [] { return 0.0; };
    trial.cooperative("grid-sync", BLOCK, threads, true, barriers, trial.steps);
    trial.error = [&] {
        return largest_difference(download(values, threads), std::vector<double>(threads, (threads - 1) / 2.0));
    };
    trial.cooperative("atomic-sum", BLOCK, threads, true, sums, values, totals, 1.0 / threads, trial.steps);
    round_trips(trial);
}
