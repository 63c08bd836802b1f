# cython: language_level=3
"""Functions whose names Cython encodes ambiguously, each with one line that takes the time."""
from libc.math cimport cos, sin


cdef double wobble(double x):
    return sin(x) * 2  # @wobble


def first(long count):
    cdef double total = 0
    cdef long i
    for i in range(count):
        total += wobble(i)
    return total


def get_x(long count):
    cdef double total = 0
    cdef long i
    for i in range(count):
        total += sin(i)  # @get_x
    return total


def load_x(long count):
    total = 0
    for i in range(count):
        total += len(str(i * 0.1))  # @load_x
    return total


cdef class Grid:
    def fill(self, long count):
        cdef double total = 0
        cdef long i
        for i in range(count):
            total += cos(i)  # @fill
        return total
