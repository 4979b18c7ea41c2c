"""The spin network on an NVIDIA GPU. Its modules need the `cuda` extra."""
