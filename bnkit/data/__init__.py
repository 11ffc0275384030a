"""Rows of observations: CSV files, and DataFrames as state indices. Importing this imports pandas."""

from .csv_files import read_csv
from .encoding import encode, row_error
