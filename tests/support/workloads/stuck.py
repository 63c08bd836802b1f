"""Two threads that each hold the lock that the other wants, and a main thread that joins them."""

import threading

accounts, ledger = threading.Lock(), threading.Lock()
both_hold = threading.Barrier(3)


def pay():
    with accounts:
        both_hold.wait()
        ledger.acquire()  # @pay


def audit():
    with ledger:
        both_hold.wait()
        accounts.acquire()  # @audit


def main():
    threads = [
        threading.Thread(target=pay, name="payer"),
        threading.Thread(target=audit, name="auditor"),
    ]
    for thread in threads:
        thread.start()
    both_hold.wait()
    print("ready", flush=True)
    threads[0].join()  # @join


main()
