"""Programs that the tests start under `torchrun`. Every rank checks its own results."""
