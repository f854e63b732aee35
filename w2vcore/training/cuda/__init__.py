"""Kernels for NVIDIA GPUs. Only a job that trains on one imports them."""
