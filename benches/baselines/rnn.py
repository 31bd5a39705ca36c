"""PyTorch's tanh RNN, which calls cuDNN, replayed from a CUDA graph.

    rnn.py WEIGHTS SEQUENCE EXPECTED HIDDEN INPUTS BATCH REPEATS

The files are raw f32, and EXPECTED is the last state. A line is a variant's name, its largest
difference from that, and each repeat's microseconds a step.
"""

import sys
from pathlib import Path

import torch


def read(path: str, *shape: int) -> torch.Tensor:
    data = bytearray(Path(path).read_bytes())
    return torch.frombuffer(data, dtype=torch.float32).reshape(shape).cuda()


def measure(
    layer: torch.nn.RNN, sequence: torch.Tensor, expected: torch.Tensor, repeats: int
) -> list[float]:
    """The error, and then the times."""
    layer(sequence)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        states, _ = layer(sequence)
    times = []
    for _ in range(repeats + 1):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(1e3 * start.elapsed_time(end) / len(sequence))
    return [float((states[-1] - expected).abs().max()), *times[1:]]


def main() -> None:
    hidden, inputs, batch, repeats = map(int, sys.argv[4:])
    torch.set_grad_enabled(False)
    weights = read(sys.argv[1], hidden, -1)
    layer = torch.nn.RNN(inputs, hidden).cuda().eval()
    layer.weight_hh_l0.copy_(weights[:, :hidden])
    layer.weight_ih_l0.copy_(weights[:, hidden:-1])
    layer.bias_ih_l0.copy_(weights[:, -1])
    layer.bias_hh_l0.zero_()
    sequence, expected = read(sys.argv[2], -1, batch, inputs), read(sys.argv[3], batch, hidden)
    for name, tensor_cores in [("cudnn-f32", False), ("cudnn-tf32", True)]:
        torch.backends.cudnn.allow_tf32 = tensor_cores
        print(name, *measure(layer, sequence, expected, repeats))


if __name__ == "__main__":
    main()
