"""The transpose that `torch.compile` makes for each shape.

Its arguments and lines are those of transpose.cu, under the name `torch.compile/i`.
"""

import sys
import time

import torch

DTYPES = {1: torch.uint8, 2: torch.int16, 4: torch.float32, 8: torch.float64}


def transpose(matrix: torch.Tensor) -> torch.Tensor:
    return matrix.t().contiguous()


def measure(repeats: int, calls: int, rows: int, columns: int, element: int) -> list[float]:
    """Whether the result is wrong, and then each repeat's GB/s."""
    source = torch.randint(256, (rows, columns), dtype=DTYPES[element], device="cuda")
    torch.compiler.reset()
    compiled = torch.compile(transpose, dynamic=False)
    numbers = [float(not torch.equal(compiled(source), source.t()))]
    for repeat in range(repeats + 1):
        began = time.perf_counter()
        for _ in range(calls):
            compiled(source)
            torch.cuda.synchronize()
        if repeat > 0:
            numbers.append(2e-9 * source.nbytes * calls / (time.perf_counter() - began))
    return numbers


def main() -> None:
    repeats, calls, *shapes = map(int, sys.argv[1:])
    for index in range(len(shapes) // 3):
        rows, columns, element = shapes[3 * index : 3 * index + 3]
        print(f"torch.compile/{index}", *measure(repeats, calls, rows, columns, element))


if __name__ == "__main__":
    main()
