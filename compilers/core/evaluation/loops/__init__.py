"""Loops and recursion whose length is a matter of chance."""
