"""SIGINT to a command's process group, as a terminal sends it."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

STOPPED_MESSAGE = "Stopped. The lake holds its last finished results.\n"
# Adds a command that calls `run`. Its child process ignores SIGINT, as the JVM does.
SCRIPT = """
import logging, os, signal, subprocess, time
from aisnav_spark import cli

def sleep_in_steps():
    for _ in range(400):  # a signal that arrives just before a sleep is handled only after it
        time.sleep(0.05)

def wait_for_interrupt():
    print(child.pid, flush=True)
    sleep_in_steps()

{body}

child = subprocess.Popen(
    ["sleep", "20"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
)
cli.register_command("wait")(lambda invocation: run())
cli.main("wait")
"""
BODIES = {
    "propagated": "run = wait_for_interrupt",
    "logged and replaced": """
def run():
    try:
        wait_for_interrupt()
    except KeyboardInterrupt:
        logging.exception("KeyboardInterrupt while sending command.")
        raise ImportError("initialization failed") from None
""",
    "discarded by a finaliser": """
class Resource:
    def __del__(self):
        wait_for_interrupt()

def run():
    Resource()
    sleep_in_steps()
""",
}


def run_and_interrupt(body):
    """Return the exit status, the rest of stdout, stderr, and the child process's ID."""
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT.format(body=body)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
    ) as process:
        child_pid = int(process.stdout.readline())
        os.killpg(process.pid, signal.SIGINT)
        stdout, stderr = process.communicate()
    return process.returncode, stdout, stderr, child_pid


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("case", BODIES)
def test_an_interrupt_prints_one_line_and_leaves_no_process(case):
    status, _, stderr, child_pid = run_and_interrupt(BODIES[case])
    assert (status, stderr) == (1, STOPPED_MESSAGE)
    assert not is_running(child_pid)


def test_a_repeated_interrupt_does_not_abort_the_cleanup():
    body = """
def run():
    try:
        wait_for_interrupt()
    finally:
        signal.raise_signal(signal.SIGINT)
        print("rolled back")
"""
    _, stdout, stderr, _ = run_and_interrupt(body)
    assert (stdout, stderr) == ("rolled back\n", STOPPED_MESSAGE)
