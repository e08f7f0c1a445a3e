"""Time one call, undisturbed by the threads of the call before it."""

import statistics
import time
import timeit


def let_threads_sleep():
    """Idle threads spin after their last task: OpenBLAS's for 0.11 s, and OpenMP's for up to 0.2 s."""
    time.sleep(0.25)


def median_seconds(call, round_seconds=0.01):
    """Return the median time of a call, over several rounds that each last about `round_seconds` or more."""
    once = timeit.timeit(call, number=1)
    number, rounds = max(1, int(round_seconds / once)), 15 if once < 0.03 else 5 if once < 0.5 else 2
    return statistics.median(timeit.repeat(call, number=number, repeat=rounds)) / number


def measure(call):
    """Return the answer and the time. The call that gives the answer also warms caches and compiles."""
    let_threads_sleep()
    return call(), median_seconds(call)
