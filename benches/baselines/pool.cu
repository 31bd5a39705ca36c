// Scratch from the device's heap: each thread allocates, touches and frees 80 kB again and again.
//
//     pool THREADS REPEATS
//
// Each block size prints a line: its name, its failed rounds, and each repeat's million rounds a second.
#include <string>

#include "common.cuh"

constexpr int WORDS = 10000, ROUNDS = 20;

__global__ void touch(unsigned *failures) {
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    for (unsigned round = 0; round < ROUNDS; round++) {
        auto *words = static_cast<unsigned long long *>(malloc(WORDS * 8));
        const unsigned index = (thread * 7919 + round * 104729) % WORDS;
        if (words) words[index] = round;
        asm volatile("" : : "l"(words) : "memory");
        if (!words) atomicAdd(failures, 1);
        free(words);
    }
}

int main(int count, char **arguments) {
    if (count != 3) {
        fprintf(stderr, "usage: pool THREADS REPEATS\n");
        return 2;
    }
    const int threads = atoi(arguments[1]), repeats = atoi(arguments[2]);
    CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, size_t(4) * threads * WORDS * 8));
    for (const int block : {32, 64, 128, 256}) {
        unsigned *failures = upload(std::vector<unsigned>{0}), failed;
        std::string rates;
        for (int repeat = 0; repeat <= repeats; repeat++) {
            const double time = seconds([&] { touch<<<threads / block, block>>>(failures); });
            if (repeat > 0) rates += " " + std::to_string(threads * ROUNDS / time / 1e6);
        }
        CHECK(cudaMemcpy(&failed, failures, sizeof failed, cudaMemcpyDefault));
        printf("malloc/%d %u%s\n", block, failed, rates.c_str());
    }
}
