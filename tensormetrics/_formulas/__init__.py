"""Each metric as a pure float64 function of a statistic, over any leading batch dimensions.

The same lines run on torch tensors and on NumPy arrays, whose small ops cost a third as much.
Division by zero is expected to give NaN quietly.
"""
