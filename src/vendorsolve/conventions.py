"""Old pickles of results name their classes by this module."""

from .adapters.conventions import EighResult, EigResult, QRResult, SlogdetResult, SVDResult, TridiagonalResult

__all__ = ["EigResult", "EighResult", "QRResult", "SVDResult", "SlogdetResult", "TridiagonalResult"]
