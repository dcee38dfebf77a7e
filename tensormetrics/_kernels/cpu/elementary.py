"""exp and log without a call or a branch, so that a loop over them is vectorised.

NumPy's float64 ones are quick only with AVX-512. These have a relative error under 1e-13.
"""

import functools
import math

import numpy as np

from tensormetrics._kernels.cpu.jit import helper

_LN2 = math.log(2)
_LOWEST_EXPONENT = -700.0
_ROUNDER = 1.5 * 2**52  # adding it leaves a number's nearest integer in the low bits
_ROUNDER_BITS, _ONE_BITS, _ROOT_HALF_BITS = (
    np.array([_ROUNDER, 1, 0.5**0.5]).view(np.int64).tolist()
)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(15, 0, -2))

_fused = functools.partial(helper, fastmath={"contract"})


@_fused
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Take the terms in pairs, highest first, which halves the chain of dependent steps."""
    value = coefficients[0] * x + coefficients[1]
    for at in range(2, len(coefficients), 2):
        value = value * (x * x) + (coefficients[at] * x + coefficients[at + 1])
    return value


@_fused
def exp_of_negative(x: float) -> float:
    """Return exp(x) for x <= 0, but no less than 1e-304."""
    x = x if x > _LOWEST_EXPONENT else _LOWEST_EXPONENT
    rounded = np.float64(x * (1 / _LN2) + _ROUNDER)
    power_of_two = np.int64((rounded.view(np.int64) << 52) + _ONE_BITS).view(np.float64)
    return power_of_two * _polynomial(_EXP_SERIES, x - (rounded - _ROUNDER) * _LN2)


@_fused
def log_of_positive(x: float) -> float:
    """Return log(x) for a positive, finite and normal x."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    near_one = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (near_one - 1) / (near_one + 1)
    twos = np.int64(_ROUNDER_BITS + exponent).view(np.float64) - _ROUNDER
    return twos * _LN2 + ratio * _polynomial(_ATANH_SERIES, ratio * ratio)
