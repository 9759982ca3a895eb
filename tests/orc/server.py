"""A private PostgreSQL server, on LLVM's ORC or on jitcore's. Its only socket is in its own folder."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

PROGRAMS = Path("/usr/lib/postgresql/15/bin")
HERE = Path(__file__).parent

# PostgreSQL refuses to run as root.
OWNER = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}

INTERPRETED = "set jit = off;"
UNOPTIMISED = "set jit_above_cost = 0; set jit_optimize_above_cost = -1; set jit_inline_above_cost = -1;"
OPTIMISED = "set jit_above_cost = 0; set jit_optimize_above_cost = 0; set jit_inline_above_cost = 0;"
SERIAL = "set max_parallel_workers_per_gather = 0;"
PARALLEL = (
    "set parallel_setup_cost = 0; set parallel_tuple_cost = 0; set min_parallel_table_scan_size = 0;"
    "set parallel_leader_participation = off;"
)


def queries(file: str) -> list[str]:
    """Blank lines part them."""
    return (HERE / file).read_text().strip().split("\n\n")


class Server:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def run(self, script: str) -> str:
        """The rows and errors that `script` gives, in one new connection."""
        command = [PROGRAMS / "psql", "-XAtq", "-vVERBOSITY=terse", "-h", self.folder, "-Utest", "postgres"]
        done = subprocess.run(command, input=script, env={}, text=True, stdout=PIPE, stderr=STDOUT)
        assert done.returncode == 0, done.stdout[-1000:] + self.log()[-3000:]
        return done.stdout

    def log(self) -> str:
        return (self.folder / "log").read_text()


@contextmanager
def start(library: Path | None, rows: int, **environment: str) -> Iterator[Server]:
    """Preloads `library`, and fills the tables of tables.sql."""
    with tempfile.TemporaryDirectory(prefix="jitcore-postgres-") as name:
        folder = Path(name)
        if OWNER:
            os.chown(folder, OWNER["user"], OWNER["group"])
        if library:
            # The server's user may be unable to reach the build folder.
            environment["LD_PRELOAD"] = str(shutil.copy(library, folder))
        initdb = [PROGRAMS / "initdb", "--no-sync", "--auth=trust", "-Utest", "-EUTF8", "--locale=C", "data"]
        subprocess.run(initdb, cwd=folder, env={}, stdout=DEVNULL, check=True, **OWNER)
        settings = [
            "--listen_addresses=",
            f"--unix_socket_directories={folder}",
            "--fsync=off",
            "--autovacuum=off",
        ]
        with open(folder / "log", "w") as log:
            command = [PROGRAMS / "postgres", "-Ddata", "--timezone=UTC", *settings]
            process = subprocess.Popen(command, cwd=folder, env=environment, stderr=log, **OWNER)
        server = Server(folder)
        try:
            while "ready to accept connections" not in server.log():
                assert process.poll() is None, server.log()
                time.sleep(0.05)
            complaints = server.run(f"\\set rows {rows}\n{INTERPRETED}{(HERE / 'tables.sql').read_text()}")
            assert not complaints, complaints
            yield server
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()
