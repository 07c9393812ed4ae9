"""Exchanges tensors and files with NumPy, PyTorch and JAX themselves. The argument is bridge.cc's module."""

import ctypes
import json
import sys
import tempfile
import unittest
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import safetensors.torch
import torch

bridge = ctypes.PyDLL(sys.argv.pop(1))
python = ctypes.pythonapi
VERSIONED, UNVERSIONED = b"dltensor_versioned", b"dltensor"
USED = {VERSIONED: b"used_dltensor_versioned", UNVERSIONED: b"used_dltensor"}

python.PyCapsule_New.restype = ctypes.py_object
python.PyCapsule_GetPointer.restype = ctypes.c_void_p
python.PyCapsule_GetName.restype = ctypes.c_char_p
bridge.message.restype = ctypes.c_char_p
bridge.sum_of_buffer.restype = ctypes.c_double

MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)
SAMPLES = {
    "matrix": MATRIX,
    "transpose": MATRIX.T,
    "column": MATRIX[:, 1],
    "columns": MATRIX[:, 1:],
    "reversed": MATRIX[:, ::-1],
    "gradient": np.ones_like(MATRIX),
    "new dim": MATRIX[:, None],
    "scalar": np.array(4, np.float32),
    "empty": MATRIX[:0],
    "bools": MATRIX > 2,
    "integers": MATRIX.astype(np.int32),
}


def call(name, *arguments):
    function = getattr(bridge, name)
    function.restype = ctypes.c_void_p
    pointer = function(*(str(a).encode() if isinstance(a, str | Path) else a for a in arguments))
    if pointer is None:
        raise RuntimeError(bridge.message().decode())
    return ctypes.c_void_p(pointer)


class Exported:
    """What a binding gives Python: the versioned form, unless the consumer does not know it."""

    def __init__(self, versioned, unversioned=None):
        self.versioned, self.unversioned = versioned, unversioned

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, max_version=None, **_):
        if max_version is None:
            return python.PyCapsule_New(self.unversioned(), UNVERSIONED, None)
        return python.PyCapsule_New(self.versioned(), VERSIONED, None)


def sample(name):
    return Exported(lambda: call("export_versioned", name), lambda: call("export_unversioned", name))


def result_of(name, *arguments):
    pointer = call(name, *arguments)
    return np.from_dlpack(Exported(lambda: pointer))


def take(array):
    capsule = ctypes.py_object(array.__dlpack__(max_version=(1, 0)))
    name = python.PyCapsule_GetName(capsule)
    pointer = ctypes.c_void_p(python.PyCapsule_GetPointer(capsule, name))
    python.PyCapsule_SetName(capsule, USED[name])
    return name, pointer


def doubled(array):
    name, pointer = take(array)
    return result_of("doubled_versioned" if name == VERSIONED else "doubled_unversioned", pointer)


class Tensors(unittest.TestCase):
    def test_every_layout_reaches_every_library(self):
        for library in (np, torch, jnp):
            for name, expected in SAMPLES.items():
                with self.subTest(library=library.__name__, sample=name):
                    np.testing.assert_array_equal(np.asarray(library.from_dlpack(sample(name))), expected, strict=True)

    def test_every_library_reaches_lamina(self):
        frozen = MATRIX.copy()
        frozen.flags.writeable = False
        broadcast = np.broadcast_to(MATRIX[0], (4, 3))
        for array in (*SAMPLES.values(), frozen, broadcast, torch.tensor(MATRIX).T[1:], jnp.asarray(MATRIX)):
            np.testing.assert_array_equal(doubled(array), 2 * np.asarray(array))

    def test_halves_go_both_ways(self):
        for dtype in (torch.float16, torch.bfloat16):
            x = torch.linspace(-3, 3, 50).to(dtype)
            pointer = call("doubled_versioned", take(x)[1])
            torch.testing.assert_close(torch.from_dlpack(Exported(lambda p=pointer: p)), 2 * x, rtol=0, atol=0)

    def test_complex_numbers_go_both_ways(self):
        for dtype in (np.complex64, np.complex128):
            z = (MATRIX + 1j / (1 + MATRIX)).astype(dtype)
            for array in (z, z.T, torch.tensor(z)[1:]):
                np.testing.assert_array_equal(doubled(array), 2 * np.asarray(array), strict=True)

    def test_a_tensor_is_read_only_and_a_buffer_is_not(self):
        self.assertFalse(np.from_dlpack(sample("matrix")).flags.writeable)
        for value, library in enumerate((np, torch), start=1):
            library.from_dlpack(Exported(lambda: call("export_buffer")))[:] = value
            self.assertEqual(bridge.sum_of_buffer(), 3 * value)

    def test_only_what_is_writable_is_written(self):
        for array in (np.zeros(3), torch.zeros(3)):
            result_of("incremented_in_place", take(array)[1])
            np.testing.assert_array_equal(array, [1, 1, 1])
        frozen = np.zeros(3)
        frozen.flags.writeable = False
        with self.assertRaisesRegex(RuntimeError, "read-only"):
            call("incremented_in_place", take(frozen)[1])


class Files(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_a_tree_with_plain_fields_is_read_by_both(self):
        bridge.save_tree(str(self.folder / "tree").encode())
        arrays = np.load(self.folder / "tree.npz")
        self.assertEqual(json.loads(arrays["__lamina__"].tobytes())["fields"], {"step": ["40"]})
        for tensors in (arrays, safetensors.torch.load_file(self.folder / "tree.safetensors")):
            np.testing.assert_array_equal(tensors["embedding"], MATRIX)

    def test_an_entry_is_loaded_from_among_others_that_cannot_be(self):
        others = {
            "names": ["a", "bc"],
            "anything": np.array([{}]),
            "records": np.zeros(2, [("a", "f4"), ("b", "i4", 2)]),
        }
        np.savez_compressed(self.folder / "mixed.npz", x=MATRIX, **others)
        tensors = {"x": torch.tensor(MATRIX), "small": torch.ones(3).to(torch.float8_e4m3fn)}
        safetensors.torch.save_file(tensors, self.folder / "mixed.safetensors")
        for name in ("mixed.npz", "mixed.safetensors"):
            np.testing.assert_array_equal(result_of("load_entry", self.folder / name, "x"), MATRIX)

    def test_a_tied_weight_is_found_by_its_other_name(self):
        model = torch.nn.Module()
        model.embedding = model.head = torch.nn.Parameter(torch.tensor(MATRIX))
        safetensors.torch.save_model(model, str(self.folder / "tied.safetensors"))
        np.testing.assert_array_equal(result_of("load_head", self.folder / "tied.safetensors"), MATRIX)

    def test_a_pickle_is_named_as_one(self):
        for name in ("model.pt", "model.npz"):
            for is_zip in (True, False):
                torch.save({"x": torch.ones(3)}, self.folder / name, _use_new_zipfile_serialization=is_zip)
                with self.assertRaisesRegex(RuntimeError, "PyTorch.*safetensors"):
                    call("load_entry", self.folder / name, "x")


if __name__ == "__main__":
    unittest.main()
