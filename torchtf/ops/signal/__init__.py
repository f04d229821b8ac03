"""Fourier transforms, framing and windows."""
