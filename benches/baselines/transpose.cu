// A device copy, and cuBLAS's transpose, of the same matrices.
//
//     transpose REPEATS CALLS [ROWS COLUMNS ELEMENT_BYTES]...
//
// Shape i prints the lines `copy/i` and, for the types that cuBLAS has, `geam/i`: the name, whether
// the result is wrong, and each repeat's GB/s, read plus written. A repeat is CALLS calls, each
// awaited and timed on the host's clock, as Perennial's are.
#include <cublas_v2.h>

#include <chrono>
#include <string>

#include "common.cuh"

// A repeat ends early after this long, since geam is very slow on some shapes.
constexpr double LONGEST_SECONDS = 0.02;

// Floats in [1, 2), which as pairs are also ordinary doubles.
__global__ void fill(unsigned *words, size_t count) {
    const size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (index < count) words[index] = 0x3f800000 | unsigned(index * 0x9e3779b97f4a7c15ull >> 41);
}

__global__ void check(const unsigned *source, const unsigned *target, size_t rows, size_t columns,
                      size_t words, int *wrong) {
    const size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    const size_t row = index % rows, column = index / rows;
    if (column < columns && target[index * words] != source[(row * columns + column) * words]) *wrong = 1;
}

template <class Call> std::string rates(int repeats, int calls, size_t bytes, Call call) {
    std::string text;
    for (int repeat = 0; repeat <= repeats; repeat++) {
        const auto began = std::chrono::steady_clock::now();
        std::chrono::duration<double> time{};
        int count = 0;
        for (; count < calls && time.count() < LONGEST_SECONDS; count++) {
            call();
            CHECK(cudaStreamSynchronize(nullptr));
            time = std::chrono::steady_clock::now() - began;
        }
        if (repeat > 0) text += " " + std::to_string(2e-9 * bytes * count / time.count());
    }
    return text;
}

template <class T, class Geam>
void transpose(Geam geam, cublasHandle_t blas, T one, const void *source, void *target, int rows, int columns) {
    const T zero{};
    T *result = static_cast<T *>(target);
    if (geam(blas, CUBLAS_OP_T, CUBLAS_OP_N, rows, columns, &one, static_cast<const T *>(source), columns,
             &zero, result, rows, result, rows) != CUBLAS_STATUS_SUCCESS) {
        fprintf(stderr, "geam failed on %d x %d\n", rows, columns);
        exit(1);
    }
}

int main(int count, char **arguments) {
    cublasHandle_t blas;
    if (count < 3 || count % 3 != 0 || cublasCreate(&blas) != CUBLAS_STATUS_SUCCESS) {
        fprintf(stderr, "usage, on a GPU: transpose REPEATS CALLS [ROWS COLUMNS ELEMENT_BYTES]...\n");
        return 2;
    }
    const int repeats = atoi(arguments[1]), calls = atoi(arguments[2]);
    for (int shape = 0; 3 * shape + 3 < count; shape++) {
        char **numbers = arguments + 3 * shape + 3;
        const size_t rows = atol(numbers[0]), columns = atol(numbers[1]), element = atol(numbers[2]);
        const size_t bytes = rows * columns * element, words = (bytes + 3) / 4;
        unsigned *source = allocate<unsigned>(words), *target = allocate<unsigned>(words);
        fill<<<words / 256 + 1, 256>>>(source, words);
        const auto copy = [&] { CHECK(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToDevice)); };
        printf("copy/%d 0%s\n", shape, rates(repeats, calls, bytes, copy).c_str());

        if (element >= 4) {
            const std::string timed = rates(repeats, calls, bytes, [&] {
                if (element == 4) transpose(cublasSgeam, blas, 1.0f, source, target, rows, columns);
                if (element == 8) transpose(cublasDgeam, blas, 1.0, source, target, rows, columns);
                if (element == 16) transpose(cublasZgeam, blas, cuDoubleComplex{1, 0}, source, target, rows, columns);
            });
            int *flag = upload(std::vector<int>{0}), wrong;
            check<<<rows * columns / 256 + 1, 256>>>(source, target, rows, columns, element / 4, flag);
            CHECK(cudaMemcpy(&wrong, flag, sizeof wrong, cudaMemcpyDefault));
            printf("geam/%d %d%s\n", shape, wrong, timed.c_str());
        }
        CHECK(cudaFree(source));
        CHECK(cudaFree(target));
    }
}
