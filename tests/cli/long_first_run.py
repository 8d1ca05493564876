"""The README's commands, from a clone of the last commit, in a Debian 13 root that has nothing installed."""

import json
import shlex
import subprocess

from conftest import ROOT

FIRST_RUN = "scripts/setup.sh && build/fuselab run configs/quick.json"


def in_the_clone(command):
    script = shlex.quote(f"cd /root/fuselab && {command}")
    return f'chroot "$1" env -i HOME=/root PATH=/usr/sbin:/usr/bin sh -c {script}'


def test_a_new_user_gets_times_and_counts_and_the_tests_pass(tmp_path):
    hooks = [
        # The tests reach their servers by the name localhost.
        'echo 127.0.0.1 localhost >"$1/etc/hosts"',
        # mmdebstrap mounts it read-only, and then no login to the tests' sshd can open a PAM session.
        'mount -o remount,rw "$1/proc"',
        f'git clone --quiet {shlex.quote(str(ROOT))} "$1/root/fuselab"',
        in_the_clone(FIRST_RUN),
        f'cp "$1"/root/fuselab/results/*.json {shlex.quote(str(tmp_path))}',
        in_the_clone("scripts/test.sh"),
    ]
    command = ["mmdebstrap", "--variant=minbase", "--format=null", *(f"--customize-hook={hook}" for hook in hooks)]
    # In a mount namespace of its own, nothing stays mounted if the test is killed.
    assert subprocess.run(["unshare", "--mount", *command, "trixie"]).returncode == 0

    (document,) = (json.loads(file.read_text()) for file in tmp_path.glob("*.json"))
    assert {result["status"] for result in document["results"]} <= {"pass", "skipped"}
    backends = {device["id"]: device["backend"] for device in document["devices"]}
    timed = [result for result in document["results"] if result["status"] == "pass"]
    assert all(result["timing"]["median"] > 0 for result in timed)
    units = {(backends[result["device"]], result["timing"]["unit"]) for result in timed}
    assert units == {("opencl", "ns"), ("neon", "instructions")}
