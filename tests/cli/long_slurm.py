"""A real Slurm cluster of two nodes on loopback."""

import getpass
import socket
import subprocess
from pathlib import Path

import pytest
from conftest import FUSELAB, RELU, ROOT, descendants, free_port, kill_all, wait_until

NODES = ["one", "two"]


@pytest.fixture
def cluster(project, tmp_path):
    host = socket.gethostname().split(".")[0]
    nodes = "\n".join(f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={free_port()}" for name in NODES)
    (tmp_path / "slurm.conf").write_text(f"""ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={free_port()}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={getpass.getuser()}
SlurmdUser={getpass.getuser()}
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
SlurmdParameters=config_overrides
StateSaveLocation={tmp_path}/state
SlurmdSpoolDir={tmp_path}/spool-%n
SlurmctldPidFile={tmp_path}/slurmctld.pid
SlurmdPidFile={tmp_path}/slurmd-%n.pid
{nodes}
PartitionName=all Nodes={",".join(NODES)} Default=YES State=UP
""")
    project.environment |= {"SLURM_CONF": str(tmp_path / "slurm.conf"), "FUSELAB": FUSELAB}
    # With NoInAddrAny, the daemons listen on the address of the host's name, which must be loopback.
    (tmp_path / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    on_loopback = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', tmp_path / "hosts"]
    commands = [["slurmctld", "-D"], *(["slurmd", "-D", "-N", name] for name in NODES)]
    daemons = [subprocess.Popen([*on_loopback, *command], env=project.environment) for command in commands]
    try:
        idle = ["sinfo", "-hN", "-t", "idle", "-o", "%N"]
        wait_until(
            lambda: subprocess.run(idle, env=project.environment, capture_output=True).stdout.count(b"\n") == 2, 40
        )
        yield daemons
    finally:
        for daemon in daemons:
            kill_all([*descendants(daemon.pid), daemon.pid])
            daemon.wait()


def test_the_merged_results_are_those_of_one_run_also_with_a_task_killed(project, cluster):
    project.neon("slow", first="usleep(4000);")
    project.neon("crash", first="raise(SIGSEGV);")
    whole = project.run(cases=[RELU | {"shape": [[size] for size in range(30, 42)]}])
    # Tasks inherit this, and say who they are in it.
    project.write("fuselab", f'#!/bin/sh\necho $$ >"pid-$SLURM_ARRAY_TASK_ID"\nexec "{FUSELAB}" "$@"\n').chmod(0o755)
    environment = project.environment | {"FUSELAB": str(project.folder / "fuselab")}
    command = [ROOT / "scripts/slurm.sh", "3", "sweep", "--", "run", "config.json"]
    subprocess.run(command, cwd=project.folder, env=environment, check=True)
    sweep = project.folder / "sweep"
    wait_until(lambda: any('"status"' in file.read_text() for file in sweep.glob("shard-1.json.journal")))
    victim = int(Path(project.folder / "pid-1").read_text())
    kill_all([victim, *descendants(victim)])
    wait_until((sweep / "exit-code").exists, 300)

    def outcomes(results):
        return {result["id"]: (result["status"], result.get("timing", {}).get("median")) for result in results}

    assert "Shards 1 are job" in (sweep / "merge.log").read_text()
    assert (sweep / "exit-code").read_text() == "1\n"
    assert outcomes(project.read("sweep/results.json")["results"]) == outcomes(whole.results)
