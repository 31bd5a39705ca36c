// The usual ways to run a step many times: a CUDA graph of launches, and one cooperative launch.
#pragma once

#include <algorithm>
#include <cooperative_groups.h>
#include <functional>
#include <string>

#include "common.cuh"

// Each variant prints a line: its name, its error, and each repeat's microseconds a step.
struct Trial {
    int steps, repeats;
    cudaStream_t stream;
    // These put the first state on the stream, and say how far off the last one is.
    std::function<void()> reset;
    std::function<double()> error;

    Trial(int steps, int repeats) : steps(steps), repeats(repeats) { CHECK(cudaStreamCreate(&stream)); }

    // The first repeat is a warm-up.
    template <class Launch> void time(const std::string &name, int threads, Launch launch) const {
        std::string times;
        for (int repeat = 0; repeat <= repeats; repeat++) {
            reset();
            const double time = seconds([&] { CHECK(launch()); }, stream);
            if (repeat > 0) times += " " + std::to_string(1e6 * time / steps);
        }
        printf("%s/%d %g%s\n", name.c_str(), threads, error(), times.c_str());
    }

    // The largest difference of every `stride`-th of some values from those in a file.
    static double sampled_error(const float *values, int stride, const std::vector<float> &expected) {
        std::vector<float> sample(expected.size());
        CHECK(cudaMemcpy2D(sample.data(), sizeof(float), values, sizeof(float) * stride, sizeof(float), sample.size(),
                           cudaMemcpyDefault));
        return largest_difference(sample, expected);
    }

    // `step` gets the count of those done, and launches the next on the stream.
    template <class Step> void graph(const std::string &name, int threads, Step step) const {
        cudaGraph_t graph;
        cudaGraphExec_t ready;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        for (int done = 0; done < steps; done++) step(done);
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&ready, graph));
        time(name, threads, [&] { return cudaGraphLaunch(ready, stream); });
        CHECK(cudaGraphExecDestroy(ready));
        CHECK(cudaGraphDestroy(graph));
    }

    // Runs nothing and returns false if no block fits, or each item needs a thread and they do not all fit.
    template <class... Arguments>
    bool cooperative(const std::string &name, int threads, int items, bool thread_per_item,
                     void (*kernel)(Arguments...), Arguments... arguments) const {
        int per_sm, sms, blocks = (items + threads - 1) / threads;
        CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, kernel, threads, 0));
        CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
        if (per_sm == 0 || (thread_per_item && blocks > per_sm * sms)) return false;
        void *pointers[] = {&arguments...};
        blocks = std::min(blocks, per_sm * sms);
        time(name, threads, [&] { return cudaLaunchCooperativeKernel(kernel, blocks, threads, pointers, 0, stream); });
        return true;
    }
};
