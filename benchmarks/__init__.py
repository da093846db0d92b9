"""Speed and quality beside the usual ways of doing the same work. Run `python -m benchmarks`."""
