"""`gann run --dry-run`: each stage's jobs, memory and disk, from the sizes of its inputs.

Jobs are counted as the stages plan them. Bytes are a few terms, whose coefficients were measured on real
runs and rounded up.
"""

from gann_dist.workflows.study.forecast.lines import forecast_lines

__all__ = ["forecast_lines"]
