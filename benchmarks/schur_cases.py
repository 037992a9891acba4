"""The cases of general eigenvalues and matrix functions, each with its peer's milliseconds and its target."""

# The peer is the fastest of PyTorch, CuPy and JAX on an H200. All three loop over a batch.
BATCHES = {
    "geev f64 64x128x128": (1515, 80),
    "geev f32 64x200x200": (2070, 70),
    "geev c64 64x200x200": (2555, 60),
    "geev c128 256x100x100": (6270, 150),
    "geev f64 64x256x256": (2775, 50),
    "geev c128 64x256x256": (4610, 50),
    "geev c64 32x450x450": (2850, 25),
    "geev c128 32x512x512": (4550, 20),
    "geev f64 16x1024x1024": (4090, 12),
}
SINGLES = {"geev f64 1x256x256": (48.8, 1.5), "geev c128 1x512x512": (162, 1.3)}
# The peer is SciPy on 16 cores, since none of the three has these on a GPU.
FUNCTIONS = {
    "gees f64 1024x32x32": (26.7, 12),
    "gees f64 1x1024x1024": (1225, 3),
    "solve_continuous_lyapunov f64 1024x32x32": (46.8, 15),
    "solve_continuous_lyapunov f64 1x1024x1024": (10100, 22),
    "sqrtm f64 1x1024x1024": (1750, 4),
    "logm f64 4096x8x8": (848, 500),
}
STATED = BATCHES | SINGLES | FUNCTIONS

# The sweep times each of these orders and the next. At most of them an algorithm or a kernel changes.
SWEPT_ORDERS = 3, 4, 6, 8, 12, 16, 24, 32, 40, 48, 56, 64, 80, 83, 96, 112, 118, 128, 168, 256, 383, 512, 1024, 2047
SWEPT_BATCH, LARGEST_BATCHED = 64, 512
HARD = "geev f32 16x200x200", "geev c128 16x200x200", "geev f64 1x512x512", "geev c64 1x512x512"
