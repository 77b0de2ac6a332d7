"""Each refusal by a real file system gives its own class."""
import os

import pytest

# Root is bound by permissions and quotas only without these.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override,-sys_resource"] * (os.geteuid() == 0)


def job(bulkhead, refusal, folder):
    return [*UNPRIVILEGED, bulkhead.prefix / "bin/mpiexec", "--timeout", 60, "-n", 2,
            bulkhead.compile("tests/io/refusing_disk.c"), refusal, folder]


@pytest.mark.parametrize("refusal, options", [
    ("full", "size=256k"), ("read-only", "ro"),
    ("quota", "usrquota,usrquota_block_hardlimit=256k")])
def test_on_a_private_tmpfs(bulkhead, tmp_path, refusal, options):
    mount = f'mount -t tmpfs -o {options} tmpfs "$0"'
    private = ["unshare", "--mount" if os.geteuid() == 0 else "-rm", "sh", "-c"]
    if (tried := bulkhead.run(*private, mount, tmp_path)).returncode != 0:
        pytest.skip(f"cannot mount a tmpfs with {options}: {tried.stderr.strip()}")
    done = bulkhead.run(*private, mount + ' && exec "$@"', tmp_path,
                        *job(bulkhead, refusal, tmp_path))
    assert done.returncode == 0, done.stderr


def test_no_permission(bulkhead, tmp_path):
    (tmp_path / "data").touch(0o444)
    tmp_path.chmod(0o555)
    done = bulkhead.run(*job(bulkhead, "forbidden", tmp_path))
    tmp_path.chmod(0o755)
    assert done.returncode == 0, done.stderr
