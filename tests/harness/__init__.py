"""Throwaway servers and clients for the end-to-end tests, the benchmark and the demo."""
