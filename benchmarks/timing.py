"""Time one call, undisturbed by the threads of the call before it."""

import time
import timeit

# A shared machine's speed drifts for seconds at a time, so close rivals are timed by turns.
TURNS = 3


def let_threads_sleep():
    """Idle threads spin after their last task: OpenBLAS's for 0.11 s, and OpenMP's for up to 0.2 s."""
    time.sleep(0.25)


def best_seconds(call, round_seconds=0.004):
    """Return the best time of a call, over several rounds that each last about `round_seconds` or more."""
    once = timeit.timeit(call, number=1)
    number, rounds = max(1, int(round_seconds / once)), 10 if once < 0.01 else 3 if once < 0.2 else 1
    return min(timeit.repeat(call, number=number, repeat=rounds)) / number


def measure(call):
    """Return the answer and the time. The call that gives the answer also warms caches and compiles."""
    let_threads_sleep()
    return call(), best_seconds(call)
