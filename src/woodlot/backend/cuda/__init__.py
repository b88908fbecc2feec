"""Training on an NVIDIA GPU: opening a card, compiling its kernels, and checking it."""
