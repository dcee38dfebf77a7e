"""Speed and memory of tensormetrics beside its peers. Run `python -m benchmarks`."""
