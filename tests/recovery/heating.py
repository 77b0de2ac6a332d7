"""What the tests around the heat example share."""
import re

SMALL = ["--side", 40, "--steps", 400]


def checksum(done):
    assert done.returncode == 0, done.stderr
    assert re.fullmatch("checksum [0-9a-f]{16}", done.stdout.splitlines()[-1])
    return done.stdout.splitlines()[-1]


def version_of(folder):
    return int(folder.name.split("-")[2])


def versions(directory):
    """Of the whole checkpoints, in the order of their making."""
    folders = [path.parent for path in directory.glob("*/manifest")]
    return [version_of(each) for each in sorted(folders, key=lambda f: int(f.name.split("-")[1]))]


def crc64(data):
    crc = 2**64 - 1
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (crc & 1) * 0xC96C5795D7870F42
    return crc ^ 2**64 - 1
