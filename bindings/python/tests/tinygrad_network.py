"""A small network's forward and backward pass, and half-precision kernels, against NumPy."""

import jitcore
import numpy as np
from tinygrad import Tensor, dtypes
from tinygrad.runtime import ops_cpu
from tinygrad.runtime.support import elf

jitcore.use_in_tinygrad()
assert ops_cpu.jit_loader is jitcore.jit_loader
# tinygrad's own jit_loader would need this.
del elf.elf_loader

random = np.random.default_rng(0)
x, y, w1, w2 = (random.normal(size=shape).astype(np.float32) for shape in [(4, 5), (4, 3), (5, 6), (6, 3)])

first, second = Tensor(w1), Tensor(w2)
loss = ((Tensor(x) @ first).tanh() @ second - Tensor(y)).square().mean()
gradients = loss.gradient(first, second)

hidden = np.tanh(x @ w1)
error = hidden @ w2 - y
slope = 2 * error / error.size
np.testing.assert_allclose(loss.numpy(), np.mean(error**2), rtol=1e-4)
np.testing.assert_allclose(gradients[0].numpy(), x.T @ (slope @ w2.T * (1 - hidden**2)), atol=1e-4)
np.testing.assert_allclose(gradients[1].numpy(), hidden.T @ slope, atol=1e-4)

half = x.astype(np.float16)
np.testing.assert_allclose((Tensor(half) * 3 + 0.5).numpy(), half * 3 + 0.5, atol=1e-2)
# Few CPUs have an instruction for this, so it calls libgcc.
np.testing.assert_array_equal(Tensor(x.astype(np.float64)).cast(dtypes.half).numpy(), half)
print("agreed")
