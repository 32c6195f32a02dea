"""Runs HTCondor's own log recovery: loader_worker.py LIBRARY fork|thread REQUEST_FD ANSWER_FD

The wheel exports `LoadClassAdLog` and `WriteClassAdLogState` as C++ symbols, which ctypes can
call. None of that is public API, so a missing symbol makes the target unavailable. HTCondor's
`config()` is never called: no configuration is read, and no host is looked up.

The loader calls `exit` on a corrupt log. The plain way to outlive that is a fork for each load.
The quick way runs the load on a bare C thread and points HTCondor's exception hook at
`pthread_exit`. It leaks a little, so the parent replaces this process now and then.

This file imports the standard library alone, to start quickly.
"""

import ctypes
import marshal
import os
import platform
import struct
import sys
import threading
from ctypes import addressof, byref, c_bool, c_char_p, c_long, c_ulong, c_void_p
from typing import Any

FRAME = struct.Struct(">Q")
STACK_BYTES = 8 << 20
"""A daemon's usual stack. It is fixed here, so that overflows do not depend on `ulimit -s`."""
EXCEPT_STATUS = 4
MFD_CLOEXEC = 1

Outcome = tuple[int, bool, bytes, bytes]
"""The exit status that a daemon would have, forced rotation, messages, and the rewritten log."""

_NEW_STRING = "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
_LOAD = "_Z14LoadClassAdLogPKcR20LoggableClassAdTableRK17ConstructLogEntryRmRlRbS8_R"
_WRITE = "_Z20WriteClassAdLogStateP8_IO_FILEPKcmlR20LoggableClassAdTableRK17ConstructLogEntryR"

libc = ctypes.CDLL(None)
libc.fdopen.restype = c_void_p


def _contents(fd: int) -> bytes:
    return os.pread(fd, os.fstat(fd).st_size, 0)


def _memory_file() -> int:
    """Some Pythons, conda's among them, are built for an old glibc and lack `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"tornlog", MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class Loader:
    def __init__(self, path: str, use_thread: bool) -> None:
        self.library = library = ctypes.CDLL(path)
        kinds = [
            kind for kind in (_NEW_STRING, "Ss", "8MyString") if hasattr(library, _LOAD + kind)
        ]
        if not kinds:
            raise AttributeError("LoadClassAdLog is missing, or has a new signature")
        self.message_kind = kinds[0]
        string = _NEW_STRING if kinds[0] == _NEW_STRING else "Ss"
        of_ads = f"I{string}PN7classad7ClassAdEE"
        self.load = self._function(_LOAD + kinds[0], c_void_p, 8)
        self.write = self._function(_WRITE + kinds[0], c_bool, 7)
        collection = f"_ZN24GenericClassAdCollection{of_ads}"
        self.make_collection = self._function(collection + "C1EPK17ConstructLogEntry", None, 2)
        self.free_collection = self._function(collection + "D1Ev", None, 1)
        self.make_string = self._function(
            f"_ZN{string.strip('N').replace('EEE', 'EE')}C1Ev", None, 1
        )
        self.set_parameter = self._function("_Z12param_insertPKcS0_", None, 2)
        self.table_methods = self._address(f"_ZTV15ClassAdLogTable{of_ads}") + 16
        self.hash_function = self._address(f"_Z12hashFunctionRK{string}")
        self.ad_maker = self._address("DefaultMakeClassAdLogTableEntry")
        self.set_parameter(b"ENABLE_CLASSAD_CACHING", b"true")
        self._function("_Z15ClassAdReconfigv", None, 0)()  # Switches on the old syntax.
        self._function("_Z19dprintf_config_toolPKcS0_S0_", None, 3)(b"TOOL", None, None)
        c_bool.in_dll(library, "condor_fsync_on").value = False
        # The loader may write to its file, so it only ever gets a copy in memory.
        self.log, self.messages, self.state, self.flags = (_memory_file() for _ in range(4))
        self.path = ctypes.create_string_buffer(b"/proc/self/fd/%d" % self.log)
        usable = platform.machine() == "x86_64" and hasattr(library, "_EXCEPT_Active")
        self.thread = _MortalThread(library) if use_thread and usable else None
        os.dup2(self.messages, 2)

    def _function(self, symbol: str, result: Any, arguments: int) -> Any:
        function = self.library[symbol]
        function.restype, function.argtypes = result, [c_void_p] * arguments
        return function

    def _address(self, symbol: str) -> int:
        return addressof(ctypes.c_char.in_dll(self.library, symbol))

    def run(self, log: bytes, lax: bool) -> Outcome:
        for fd in (self.log, self.messages, self.state, self.flags):
            os.ftruncate(fd, 0)
            os.lseek(fd, 0, os.SEEK_SET)
        with open(self.log, "wb", closefd=False) as file:
            file.write(log)
        self.set_parameter(b"CLASSAD_LOG_STRICT_PARSING", b"false" if lax else b"true")
        status = self._recover() if self.thread else self._recover_in_child()
        return (
            status,
            _contents(self.flags) == b"1",
            _contents(self.messages),
            _contents(self.state),
        )

    def _recover_in_child(self) -> int:
        if child := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        status = 1
        try:
            libc.prctl(1, 9, 0, 0, 0)  # PR_SET_PDEATHSIG, SIGKILL
            status = self._recover()
        finally:
            os._exit(status)

    def _recover(self) -> int:
        collection, table, message = (c_void_p * 128)(), (c_void_p * 8)(), (c_void_p * 4)()
        self.make_collection(collection, None)
        # The collection's hash table starts two words before its hash function.
        hash_table = addressof(collection) + 8 * (collection[:].index(self.hash_function) - 2)
        table[0], table[1] = self.table_methods, hash_table
        self.make_string(addressof(table) + 16)
        if self.message_kind != "8MyString":
            self.make_string(message)
        sequence, born, clean, rotate = c_ulong(), c_long(), c_bool(), c_bool()
        arguments = [addressof(self.path), addressof(table), self.ad_maker]
        results: list[Any] = [sequence, born, clean, rotate, message]
        arguments += map(addressof, results)
        if self.thread:
            status = 0 if self.thread.returns(self.load, arguments) else EXCEPT_STATUS
        else:
            status = 0 if self.load(*arguments) else 1
        if status == 0:
            stream = c_void_p(libc.fdopen(os.dup(self.state), b"w"))
            status = 0 if self.write(stream, b"state", 1, 1, table, self.ad_maker, message) else 1
            libc.fclose(stream)
        os.write(self.messages, b"\n" + (c_char_p(message[0]).value or b""))
        os.write(self.flags, b"%d" % rotate.value)
        if self.thread:
            self.free_collection(collection)
        return status


class _MortalThread:
    """Calls a C function on a thread with no Python on its stack, which may therefore just end."""

    def __init__(self, library: ctypes.CDLL) -> None:
        exit_thread = ctypes.cast(libc.pthread_exit, c_void_p)
        c_void_p.in_dll(library, "_EXCEPT_Reporter").value = exit_thread.value
        self.raised = c_bool.in_dll(library, "_EXCEPT_Active")
        self.newest_file = c_void_p.in_dll(libc, "_IO_list_all")
        libc.mmap.restype = c_void_p
        self.stacks = [self._guarded_stack(), self._guarded_stack()]
        self.call, self.leave = (c_void_p * 1024)(), (c_void_p * 1024)()
        libc.getcontext(self.call)
        libc.getcontext(self.leave)

    @staticmethod
    def _guarded_stack() -> int:
        """An overflow must be a SIGSEGV, as in a daemon, and not a write into the heap."""
        guard = 1 << 20
        start = libc.mmap(None, c_ulong(guard + STACK_BYTES), 3, 0x22, -1, c_long(0))
        libc.mprotect(c_void_p(start), c_ulong(guard), 0)
        return int(start) + guard

    def returns(self, function: Any, arguments: list[int]) -> bool:
        # Words 1, 2 and 4 of a ucontext_t: the context that follows, the stack, and its size.
        self.call[1], self.call[2], self.call[4] = (
            addressof(self.leave),
            self.stacks[0],
            STACK_BYTES,
        )
        self.leave[1], self.leave[2], self.leave[4] = None, self.stacks[1], STACK_BYTES
        libc.makecontext(self.call, function, len(arguments), *map(c_void_p, arguments))
        libc.makecontext(self.leave, libc.pthread_exit, 1, c_void_p())
        before, thread = self.newest_file.value, c_ulong()
        if libc.pthread_create(byref(thread), None, libc.setcontext, self.call):
            raise OSError("cannot start a thread")
        libc.pthread_join(thread, None)
        if self.newest_file.value != before:
            libc.fclose(c_void_p(self.newest_file.value))
        raised, self.raised.value = self.raised.value, False
        return not raised


def serve(path: str, way: str, request_fd: str, answer_fd: str) -> None:
    """A request is a byte for the mode, then the log. The answer has its load and reload."""
    answer: object
    try:
        loader, problem = Loader(path, way == "thread"), None
    except (OSError, AttributeError, ValueError) as error:
        problem = str(error)
    with open(int(request_fd), "rb") as requests, open(int(answer_fd), "wb") as answers:
        while header := requests.read(FRAME.size):
            request = requests.read(FRAME.unpack(header)[0])
            if problem:
                answer = problem
            else:
                first = loader.run(request[1:], request[0] == ord("l"))
                answer = (first, None if first[0] else loader.run(first[3], request[0] == ord("l")))
            reply = marshal.dumps(answer)
            answers.write(FRAME.pack(len(reply)) + reply)
            answers.flush()


if __name__ == "__main__":
    threading.stack_size(STACK_BYTES)
    threading.Thread(target=serve, args=sys.argv[1:]).start()
