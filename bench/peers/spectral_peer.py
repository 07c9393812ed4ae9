"""Complex products, Fourier transforms and a quantum circuit, in complex64. The mode is "torch" or "jax"."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import workloads

QUBITS = 16
LAYERS = 4
PRODUCTS = {"elementwise": (1024, 1024), "matrix": (512, 512), "batched": (256, 32, 32)}


def circuit(xp: Any, angles: Any) -> Any:
    """Layers of a rotation about Y and then Z on each qubit, and a chain of CNOT. It gives the mean number of ones."""

    def apply(gate: Any, state: Any, qubit: int) -> Any:
        return xp.einsum("ij,ajb->aib", gate, state.reshape(2**qubit, len(gate), -1)).reshape(-1)

    cnot = xp.asarray(np.eye(4, dtype=np.complex64)[[0, 1, 3, 2]])
    state = xp.asarray((np.arange(2**QUBITS) == 0).astype(np.complex64))
    for layer in angles / 2:
        for qubit, (tilt, turn) in enumerate(layer):
            c, s, phase = xp.cos(tilt), xp.sin(tilt), xp.exp(1j * turn)
            gate = xp.stack([c * phase.conj(), -s * phase.conj(), s * phase, c * phase]).reshape(2, 2)
            state = apply(gate, state, qubit)
        for qubit in range(QUBITS - 1):
            state = apply(cnot, state, qubit)
    ones = np.bitwise_count(np.arange(2**QUBITS)).astype(np.float32)
    return ((state.real**2 + state.imag**2) * xp.asarray(ones)).sum()


def job(name: str, xp: Any, grad: Any) -> tuple[Callable[..., Any], list[np.ndarray]]:
    stream = workloads.Stream()
    kind, size = name.split("/")

    def draw(*shape: int) -> np.ndarray:
        return stream.uniform((*shape, 2), 1).view(np.complex64)[..., 0]

    if kind == "complex_product":
        return xp.multiply if size == "elementwise" else xp.matmul, [draw(*PRODUCTS[size]), draw(*PRODUCTS[size])]
    if kind == "fft":
        return xp.fft.fft, [draw(2**20 // int(size), int(size))]
    if kind == "rfft":
        return xp.fft.rfft, [stream.uniform((1024, 1024), 1)]
    return grad(lambda angles: circuit(xp, angles)), [stream.uniform((LAYERS, QUBITS, 2), 1)]


def build(name: str, mode: str) -> Callable[[], Any]:
    if mode == "torch":
        import torch

        f, arrays = job(name, torch, torch.func.grad)
        tensors = [torch.from_numpy(x) for x in arrays]
        return lambda: f(*tensors).numpy().view(np.float32)

    import jax

    f, arrays = job(name, jax.numpy, jax.grad)
    compiled, on_device = jax.jit(f), jax.device_put(arrays)
    return lambda: np.asarray(compiled(*on_device)).view(np.float32)


if __name__ == "__main__":
    workloads.main(build)
