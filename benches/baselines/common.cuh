// What every baseline needs.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <vector>

#define CHECK(call)                                                         \
    do {                                                                    \
        if (const cudaError_t error = (call)) {                             \
            fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error)); \
            exit(1);                                                        \
        }                                                                   \
    } while (false)

template <class T> std::vector<T> read_file(const char *path) {
    std::ifstream file(path, std::ios::binary | std::ios::ate);
    std::vector<T> values(file ? size_t(file.tellg()) / sizeof(T) : 0);
    if (!file.seekg(0).read(reinterpret_cast<char *>(values.data()), values.size() * sizeof(T))) {
        fprintf(stderr, "cannot read %s\n", path);
        exit(1);
    }
    return values;
}

template <class T> T *allocate(size_t count) {
    T *items;
    CHECK(cudaMalloc(&items, count * sizeof(T)));
    return items;
}

template <class T> T *upload(const std::vector<T> &values) {
    T *items = allocate<T>(values.size());
    CHECK(cudaMemcpy(items, values.data(), values.size() * sizeof(T), cudaMemcpyDefault));
    return items;
}

template <class T> std::vector<T> download(const T *items, size_t count) {
    std::vector<T> values(count);
    CHECK(cudaMemcpy(values.data(), items, count * sizeof(T), cudaMemcpyDefault));
    return values;
}

template <class T> double largest_difference(const std::vector<T> &values, const std::vector<T> &expected) {
    double largest = 0.0;
    for (size_t index = 0; index < values.size(); index++)
        largest = std::isnan(values[index]) ? INFINITY : std::max<double>(largest, std::abs(values[index] - expected[index]));
    return largest;
}

// The time of what `launch` puts on `stream`.
template <class Launch> double seconds(Launch launch, cudaStream_t stream = nullptr) {
    cudaEvent_t start, end;
    float milliseconds;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    CHECK(cudaEventRecord(start, stream));
    launch();
    CHECK(cudaGetLastError());
    CHECK(cudaEventRecord(end, stream));
    CHECK(cudaEventSynchronize(end));
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(end));
    return milliseconds / 1e3;
}
