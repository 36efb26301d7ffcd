"""Starting a program so that it can be ended together with everything that it starts."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from subprocess import PIPE, Popen

_CREATE_SUSPENDED = 0x4


def start(argv: list[str]) -> tuple[Popen[bytes], Callable[[], None]]:
    """With its three streams as pipes; and what ends them all."""
    if sys.platform == "win32":
        # It joins a job before its first instruction, so that no child of it can escape.
        process = Popen(argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, creationflags=_CREATE_SUSPENDED)
        kernel, handle = ctypes.WinDLL("kernel32"), ctypes.c_void_p(process._handle)
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        kernel.AssignProcessToJobObject(job, handle)
        ctypes.WinDLL("ntdll").NtResumeProcess(handle)
    else:
        process = Popen(argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True)

    def end_all() -> None:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                kernel.TerminateJobObject(job, 1)
                kernel.CloseHandle(job)
            else:
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()

    return process, end_all
