"""Intervals and tests, in NumPy, from the statistics and formulas that give the values.

Weights enter twice: as their sums, and as `squares`. For weights that count rows the two are equal.
For sampling weights, `squares` is the same statistic taken with each weight squared.
"""
