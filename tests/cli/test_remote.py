"""Workers behind a real sshd on loopback, and runs in shards."""

import getpass
import os
import shlex
import socket
import subprocess
from pathlib import Path

import pytest
from conftest import RELU, descendants, free_port, kill_all, wait_until
from far_ends import put_on_path, verdicts

CASES = [RELU | {"shape": [[size] for size in range(30, 36)]}]


@pytest.fixture
def sshd(project, tmp_path):
    """The host "board", whose home is a folder of the test."""
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    port = free_port()
    (tmp_path / "sshd_config").write_text(f"""ListenAddress 127.0.0.1:{port}
HostKey {tmp_path}/host
AuthorizedKeysFile {tmp_path}/user.pub
PidFile none
StrictModes no
UsePAM yes
PasswordAuthentication no
KbdInteractiveAuthentication no
SetEnv XDG_CACHE_HOME={tmp_path}/far
""")
    (tmp_path / "known_hosts").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "ssh_config").write_text(f"""Host board
HostName 127.0.0.1
Port {port}
User {getpass.getuser()}
IdentityFile {tmp_path}/user
UserKnownHostsFile {tmp_path}/known_hosts
""")
    put_on_path(project, "ssh", f'exec /usr/bin/ssh -F {tmp_path}/ssh_config "$@"')
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    server = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", tmp_path / "sshd_config"])

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    wait_until(is_listening, 20)
    yield server
    kill_all([*descendants(server.pid), server.pid])
    server.wait()


def add_right_and_wrong(project):
    project.opencl("right")
    project.opencl("wrong", body="dst[i] = src[i];")
    project.neon("right_neon")
    project.neon("crash_neon", first="raise(SIGSEGV);")


def test_a_remote_run_gives_the_local_verdicts_and_counts(project, sshd, tmp_path):
    add_right_and_wrong(project)
    local, remote = project.run(), project.run("--remote", "board")
    assert (remote.code, verdicts(remote.results)) == (1, verdicts(local.results)), remote.err
    counts = [[r["timing"]["median"] for r in run.results if r["kernel"] == "right_neon"] for run in (local, remote)]
    assert counts[0] == counts[1]
    assert list((tmp_path / "far" / "fuselab" / "workers").glob("fuselab-worker-aarch64-*"))


def test_a_killed_connection_is_not_blamed_on_a_kernel(project, sshd):
    project.neon("slow", first="usleep(2000);")
    project.neon("crash", first="raise(SIGSEGV);")
    local = project.check(cases=CASES)
    process = project.start("check", "config.json", "-o", "remote.json", "--remote", "board", "--jobs", 1)
    wait_until(lambda: any('"status"' in file.read_text() for file in project.folder.glob("remote.json*")))
    sessions = [pid for pid in descendants(sshd.pid) if Path(f"/proc/{pid}/comm").read_text().startswith("sshd")]
    kill_all(sessions)
    assert sessions
    assert process.poll() is None
    process.communicate()
    assert (process.returncode, verdicts(project.read("remote.json")["results"])) == (1, verdicts(local.results))


def test_any_launcher_will_do_and_may_chatter(project):
    project.opencl("right")
    launcher = shlex.join(["sh", "-c", 'echo welcome; exec "$@"', "launcher"])
    assert project.check("--via", launcher).verdicts() == ["pass"]


def test_a_launcher_that_ends_without_a_word_gets_advice(project):
    project.opencl("right")
    run = project.check("--via", "sh -c 'exit 7'")
    assert (run.code, "sh ended with status 7" in run.err, "standard input" in run.err) == (3, True, True), run.err


@pytest.mark.usefixtures("sshd")
def test_an_ssh_that_ends_without_a_word_gets_advice(project, tmp_path):
    project.opencl("right")
    config, keys = tmp_path / "ssh_config", tmp_path / "user.pub"
    config.write_text(config.read_text() + "LogLevel QUIET\n")
    keys.write_text('command="echo This account is closed; exit 1" ' + keys.read_text())
    run = project.check("--remote", "board")
    assert (run.code, 'status 1 after "This account is closed"' in run.err) == (3, True), run.err
    keys.unlink()
    run = project.check("--remote", "board")
    assert (run.code, "status 255 and no message" in run.err, "ssh -v board" in run.err) == (3, True, True), run.err


def test_a_merge_keeps_two_devices_of_one_model_apart(project):
    project.opencl("right")
    shard = project.check("--shard", "1/1").document
    shard["devices"].append(shard["devices"][0] | {"id": "opencl:9"})
    shard["results"].append(shard["results"][0] | {"device": "opencl:9"})
    merged = project.fuselab("merge", project.write("shard.json", shard), "-o", "results.json")
    assert [result["device"] for result in merged.results] == [device["id"] for device in shard["devices"]]


def test_shards_merge_into_the_results_of_one_run(project):
    add_right_and_wrong(project)
    whole = project.check(cases=CASES)
    shards = [f"shard-{index}.json" for index in (1, 2, 3)]
    for index, shard in enumerate(shards, 1):
        project.fuselab("check", "config.json", "--shard", f"{index}/3", "-o", shard)
    assert sum(len(project.read(shard)["results"]) for shard in shards) == len(whole.results)
    merged = project.fuselab("merge", *shards, "-o", "results.json")
    assert (merged.code, verdicts(merged.results)) == (1, verdicts(whole.results))
    missing = project.fuselab("merge", shards[0], shards[2], "-o", "results.json")
    assert missing.document["run"]["complete"] is False
    assert "2/3" in missing.out + missing.err
    project.write("copy.json", project.read(shards[0]))
    project.fuselab("check", "config.json", "--shard", "2/3", "--seed", 2, "-o", "other.json")
    for extra in ("copy.json", "other.json"):
        refused = project.fuselab("merge", shards[0], shards[2], extra, "-o", "refused.json")
        assert (refused.code, extra in refused.err) == (2, True)
