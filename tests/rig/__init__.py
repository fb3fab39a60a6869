"""Driving a running Sooner from outside, for the system tests and the benchmarks."""
