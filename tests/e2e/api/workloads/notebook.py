"""Runs the cells in the JSON list on stdin through ipykernel, and prints each one's result."""

import json
import sys

from jupyter_client.manager import KernelManager

manager = KernelManager(transport="ipc")
manager.start_kernel()
client = manager.client()
client.start_channels()
client.wait_for_ready(timeout=150)
results = []


def keep(message):
    if message["msg_type"] == "execute_result":
        results[-1] = message["content"]["data"]
    elif message["msg_type"] == "error":
        results[-1] = {"error": message["content"]["ename"]}


try:
    for cell in json.load(sys.stdin):
        results.append({})
        client.execute_interactive(cell, output_hook=keep, timeout=150)
finally:
    manager.shutdown_kernel(now=True)
print(json.dumps(results))
