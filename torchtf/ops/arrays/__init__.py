"""Ops that measure, reshape, join, slice and move the elements of tensors."""
