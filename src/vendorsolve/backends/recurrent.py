"""Old pickles of `RnnPlans` name these classes by this module."""

from ..planning.recurrent import Weight, WeightLayout

__all__ = ["Weight", "WeightLayout"]
