"""Fitted models as immutable arrays, and the file that holds one."""
