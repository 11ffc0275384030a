"""Rows of observations: CSV files, and DataFrames as state indices. Importing this imports pandas."""

from .csv_files import read_csv
from .encoding import BadCell, Encoded, encode, row_error

__all__ = ["BadCell", "Encoded", "encode", "read_csv", "row_error"]
