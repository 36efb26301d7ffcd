"""Starting a program so that it can be ended together with everything that it starts."""

import ctypes
import os
import signal
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from subprocess import PIPE, Popen

_CREATE_SUSPENDED, _KILL_ON_JOB_CLOSE, _EXTENDED_LIMITS = 0x4, 0x2000, 9


def start(argv: list[str]) -> tuple[Popen[bytes], Callable[[], None]]:
    """With its three streams as pipes; and what ends them all."""
    if sys.platform == "win32":
        # It joins a job before its first instruction, so that no child of it can escape.
        process = Popen(argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, creationflags=_CREATE_SUSPENDED)
        kernel, handle = ctypes.WinDLL("kernel32"), ctypes.c_void_p(process._handle)
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION. With this flag, the job ends even if we are killed.
        limits = struct.pack("16xI124x", _KILL_ON_JOB_CLOSE)
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits))
        is_held = kernel.AssignProcessToJobObject(job, handle)
        if not is_held or ctypes.WinDLL("ntdll").NtResumeProcess(handle):
            process.kill()
            raise ctypes.WinError()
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
