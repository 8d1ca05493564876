"""The .deb in a Debian root that has nothing but what the package asks for."""

import platform
import subprocess
from pathlib import Path

from conftest import FUSELAB

AS_A_USER = "cd /home/user && setpriv --reuid=1234 --regid=1234 --clear-groups env HOME=/home/user fuselab run quick"


def test_the_package_runs_the_quick_config_as_an_ordinary_user(tmp_path):
    subprocess.run(["cpack", "--config", Path(FUSELAB).with_name("CPackConfig.cmake"), "-B", tmp_path], check=True)
    (package,) = tmp_path.glob("*.deb")
    hooks = [
        f"copy-in {package} /",
        f'chroot "$1" apt-get -qq install --no-install-recommends /{package.name}',
        'install -d -o 1234 "$1/home/user"',
        f"chroot \"$1\" env -i PATH=/usr/bin sh -c '{AS_A_USER}'",
    ]
    command = ["mmdebstrap", "--variant=apt", "--format=null", *(f"--customize-hook={hook}" for hook in hooks)]
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    done = subprocess.run([*command, release], capture_output=True, text=True)
    output = done.stdout + done.stderr
    print(output[-4000:])
    assert done.returncode == 0
    assert ("opencl:" in output, "neon:" in output) == (True, True)
