"""The ensemble of lorenz.cu in diffrax, with the same method and step.

    lorenz.py EXPECTED STRIDE STEPS REPEATS MEMBERS

It prints a variant's name, its largest difference from EXPECTED, and each repeat's
microseconds a step.
"""

import os
import sys
import time
from typing import ClassVar

# The benchmark's own process holds some of the GPU's memory.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

DT = 0.001
Point = tuple[jax.Array, jax.Array, jax.Array]


class Rk4(diffrax.AbstractERK):  # type: ignore[misc]
    """The classical method, which diffrax does not ship."""

    tableau: ClassVar[diffrax.ButcherTableau] = diffrax.ButcherTableau(
        a_lower=(np.array([0.5]), np.array([0.0, 0.5]), np.array([0.0, 0.0, 1.0])),
        b_sol=np.array([1.0, 2.0, 2.0, 1.0]) / 6,
        b_error=np.zeros(4),
        c=np.array([0.5, 0.5, 1.0]),
    )
    interpolation_cls: ClassVar[object] = diffrax.ThirdOrderHermitePolynomialInterpolation.from_k

    def order(self, terms: object) -> int:
        return 4


def rates(_: jax.Array, at: Point, rho: jax.Array) -> Point:
    x, y, z = at
    return 10.0 * (y - x), x * (rho - z) - y, x * y - 8.0 / 3.0 * z


def main() -> None:
    expected = np.fromfile(sys.argv[1], dtype=np.float32)
    stride, steps, repeats, members = map(int, sys.argv[2:])

    @jax.jit  # type: ignore[untyped-decorator]
    def solve(rho: jax.Array) -> jax.Array:
        start = (jnp.ones_like(rho), jnp.zeros_like(rho), jnp.zeros_like(rho))
        term = diffrax.ODETerm(rates)
        solution = diffrax.diffeqsolve(term, Rk4(), 0.0, steps * DT, DT, start, rho)
        return solution.ys[0][-1]

    rho = 21.0 * (jnp.arange(members, dtype=jnp.float32) / members)
    error = np.abs(np.asarray(solve(rho))[::stride] - expected).max()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        solve(rho).block_until_ready()
        times.append(1e6 * (time.perf_counter() - began) / steps)
    print("diffrax", error, *times)


if __name__ == "__main__":
    main()
