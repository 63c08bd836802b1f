"""Answers each request with the rows of a table that are nearest to a random one."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

import numba
import numpy as np

RANDOM = np.random.default_rng(0)
TABLE = RANDOM.random((20_000, 32))


@numba.njit
def nearest(table, query):
    distances = np.empty(len(table))
    for row in range(len(table)):
        distances[row] = np.sqrt(((table[row] - query) ** 2).sum())
    return np.argsort(distances)[:20]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(nearest(TABLE, RANDOM.random(32)).tolist()).encode())

    def log_message(self, *arguments):
        pass


nearest(TABLE, TABLE[0])
HTTPServer(("127.0.0.1", 8004), Handler).serve_forever()
