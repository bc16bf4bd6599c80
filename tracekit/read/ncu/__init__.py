"""Nsight Compute exports and reports."""
