"""Parts, output files, parity, the levels on disk and bulkhead-checkpoint, under grid.c."""
import os
import re
import shutil
import struct
import subprocess
import time

import pytest

from harness import TESTS
from heating import checksum, crc64, versions

ALL_STEPS = "".join(f"{step}\n" for step in range(1, 7))


class Grid:
    def __init__(self, bulkhead, folder):
        self.bulkhead, self.folder, self.saved = bulkhead, folder, folder / "saved"
        self.program = bulkhead.compile("tests/recovery/grid.c")
        self.said = ""

    @staticmethod
    def environment(words):
        """Words in lower case are the kit's settings."""
        return {name if name.isupper() else f"BULKHEAD_RECOVERY_{name.upper()}": str(value)
                for name, value in {"directory": "saved", **words}.items()}

    def __call__(self, ranks, *flags, fails=False, **words):
        """Gives the steps that it has restored."""
        done = self.bulkhead.mpiexec("--timeout", 60, "-n", ranks, *flags, self.program,
                                     env=self.environment(words), cwd=self.folder)
        self.said = done.stderr
        assert (done.returncode != 0) == fails and "check failed" not in self.said, self.said
        return [int(step) for step in re.findall(r"restored (\d)", done.stdout)]

    def tool(self, *words):
        return self.bulkhead.run(self.bulkhead.prefix / "bin/bulkhead-checkpoint", *words,
                                 cwd=self.folder)


@pytest.fixture
def grid(bulkhead, tmp_path):
    return Grid(bulkhead, tmp_path)


@pytest.mark.parametrize("memory", ["copies", "parity", "none"])
def test_resumes_on_other_numbers_of_ranks(grid, memory):
    words = {"memory": memory, "OUTPUT": "out"}
    assert grid(6, STOP=2, **words) == [0]
    assert grid(4, "--spares", 1, KILL="3:0", STOP=4, **words) == [2, 3]
    assert grid(5, KILL="5:1", without_spares="shrink", **words) == [4, 5]
    assert (grid.folder / "out").read_text() == ALL_STEPS


def test_heat_resumes_on_5_ranks_what_8_had_saved(bulkhead, heat, tmp_path):
    size = ["--side", 20, "--steps", 1200]
    expected = checksum(bulkhead.mpiexec("-n", 1, heat, *size))
    bulkhead.mpiexec("-n", 8, "--inject", "kill:rank=all,call=MPIX_Recovery_commit,nth=11", heat,
                     *size, "--directory", tmp_path)
    done = bulkhead.mpiexec("-n", 5, heat, *size, "--directory", tmp_path)
    assert checksum(done) == expected and "from step 1000" in done.stderr


def test_a_ranks_own_buffers_tie_a_checkpoint_to_its_ranks(grid):
    grid(3, OWN=1, STOP=2)
    assert grid(2, OWN=1, fails=True) == [] and "another number of ranks, 3" in grid.said
    assert grid(3, OWN=1, KILL="3:2", without_spares="shrink", fails=True) == [2]
    assert "nobody would take over rank 2's buffers" in grid.said


def test_an_output_file_keeps_what_it_had_and_must_not_be_short(grid):
    output = grid.folder / "out"
    output.write_text("earlier\n")
    grid(2, "--spares", 1, "--inject", "kill:rank=1,call=MPIX_Recovery_commit", OUTPUT="out",
         STOP=3)
    assert output.read_text() == "earlier\n1\n2\n3\n"
    output.write_text("earlier\n")
    assert grid(2, OUTPUT="out", fails=True) == [] and "out" in grid.said
    output.write_text("earlier\n1\n2\n3\n4\nhalf a li")
    assert grid(2, OUTPUT="out") == [3] and output.read_text() == "earlier\n" + ALL_STEPS


def test_parity_is_the_same_with_and_without_isa_l(grid):
    """The odd ranks find a library that lacks its functions."""
    (grid.folder / "empty.c").write_text("int nothing;\n")
    subprocess.run(["cc", "-shared", "-o", "libisal.so.2", "empty.c"], cwd=grid.folder, check=True)
    wrapper = 'test $((BULKHEAD_RANK % 2)) = 1 && export LD_LIBRARY_PATH=$PWD; exec "$0"'
    assert grid(6, "--spares", 5, "sh", "-c", wrapper, directory="", memory="parity", copies=3,
                OWN=1, KILL="2:0,3,4+4:1,2") == [0, 2, 4]


def test_parity_says_when_too_much_is_lost(grid):
    grid(4, "--spares", 2, directory="", memory="parity", KILL="2:1,2", fails=True)
    assert "than parity makes up for" in grid.said


def test_a_write_overlaps_with_the_program_and_needs_no_further_call(bulkhead, grid):
    bad_disk = bulkhead.compile("tests/recovery/bad_disk.c", "-shared", "-fPIC")
    env = grid.environment({"PAUSE": 1, "STOP": 1, "TEST_STALL_AT": "checkpoint-1-"})
    command = [bulkhead.prefix / "bin/mpiexec", "--timeout", "60", "-n", "3", "-x",
               f"LD_PRELOAD={bad_disk}", grid.program]
    with subprocess.Popen(command, env={**bulkhead.env, **env}, cwd=grid.folder, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        try:
            assert "waiting\n" in job.stdout and versions(grid.saved) == []
            (grid.folder / "wake").touch()
            while not versions(grid.saved):
                assert job.poll() is None
                time.sleep(0.01)
        finally:
            job.kill()
    assert grid(3) == [1]


@pytest.mark.parametrize("memory", ["copies", "none"])
def test_a_failing_disk_ends_the_job_only_if_it_asks(bulkhead, grid, memory):
    bad_disk = bulkhead.compile("tests/recovery/bad_disk.c", "-shared", "-fPIC")
    flags = ["-x", f"LD_PRELOAD={bad_disk}", "-x", "TEST_FSYNC_ERRNO=28"]
    grid(2, *flags, memory=memory)
    assert "No space left" in grid.said and os.listdir(grid.saved) == []
    for words in ({"disk_wait": "on"}, {"CRASH": 2}):
        grid(2, *flags, memory=memory, fails=True, **words)
        assert re.search("MPI_ERR_IO: checkpoint . .*could not be saved", grid.said)


def test_keeps_and_resumes_what_the_user_chooses(grid):
    grid(3, keep=3, disk_files=2, STOP=5)
    assert versions(grid.saved) == [3, 4, 5]
    newest, = grid.saved.glob("checkpoint-5-*")
    assert sorted(os.listdir(newest)) == ["data-0", "data-1", "manifest"]
    assert grid(3, resume_version=2, fails=True) == [] and "of version 2" in grid.said
    assert grid(3, resume_version=3, keep="all") == [3]
    assert versions(grid.saved) == [3, 4, 5, 4, 5, 6]
    assert grid(3, resume_version=5, STOP=6) == [5]


@pytest.mark.parametrize("memory", ["copies", "none"])
def test_the_local_level_comes_first_and_the_shared_one_stands_behind(grid, memory):
    words = {"local_directory": "local", "disk_interval": 2, "memory": memory, "OWN": 1}
    grid(3, STOP=3, **words)
    assert versions(grid.saved) == [2, 3]
    assert os.listdir(next(grid.saved.glob("checkpoint-3-*"))) == ["manifest"]
    assert grid(3, STOP=5, **words) == [3]
    next(grid.folder.glob("local/*/checkpoint-*-5-*/data-1")).unlink()
    assert grid(3, CRASH=5, fails=True, **words) == [4] and "all of version 5" in grid.said
    shutil.rmtree(grid.folder / "local")
    assert grid(3, **words) == [5]
    assert os.listdir(grid.folder / "local") == [] and versions(grid.saved) == [5, 6]


def test_a_spawned_replacement_joins_the_world(grid):
    assert grid(3, "--transports", "auto", spawn_limit=1, OWN=1, KILL="2:1") == [0, 2]


@pytest.fixture
def stored(grid):
    """Written by format 2 of the library, with STOP=2 and OUTPUT on 2 ranks. It must stay readable.
    """
    shutil.copytree(TESTS / "recovery/stored-2", grid.saved)
    (grid.folder / "out").write_text("1\n2\n3\n")
    return next(grid.saved.glob("checkpoint-2-2-*"))


def test_resumes_the_stored_sample_of_format_2(grid, stored):
    assert grid(3, name="grid", OUTPUT="out") == [2]
    assert (grid.folder / "out").read_text() == ALL_STEPS


def test_format_2_is_as_documented(stored):
    manifest, data = (stored / "manifest").read_bytes(), (stored / "data-0").read_bytes()
    writer = int(stored.name[-16:], 16)
    assert struct.unpack_from("<8sIiqQqQ", manifest) == (
        b"BULKCKPT", 2, -1, 2, writer, len(manifest) - 48, crc64(manifest[48:]))
    pieces, flags, length, file, offset, *second = struct.unpack_from("<8q", manifest, 48)
    assert (pieces, flags, file, offset, manifest[112:]) == (2, 1, 0, 0, b"grid")
    assert second[1] == 0 and second[2] + 48 + second[0] == len(data)
    assert struct.unpack_from("<8sIiqQqQ", data) == (
        b"BULKCKPT", 2, 0, 2, writer, length, crc64(data[48:48 + length]))
    assert struct.unpack_from("<8qQ14qi", data, 48) == (
        3, 2**32, 16 * 8, 0, 4, 1, 5 * 37 * 29 * 8,
        1, crc64(b"out"), 4,
        0, 0,
        1, 3, 29, 37, 11, 0, 0, 0, 29, 37, 5,
        2)


def with_word(data, place, word):
    """Changes a word of a file's first record, and mends its checksum."""
    length, = struct.unpack_from("<q", data, 32)
    data = data[:48 + 8 * place] + struct.pack("<q", word) + data[56 + 8 * place:]
    return data[:40] + struct.pack("<Q", crc64(data[48:48 + length])) + data[48:]


@pytest.mark.parametrize("name, damage, complaint, tool_finds_it", [
    ("data-0", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum is wrong", True),
    ("data-0", lambda data: data[:-8], "length is wrong", True),
    ("manifest", lambda data: with_word(data, 0, 2**40), "number of ranks is impossible", True),
    ("manifest", lambda data: with_word(data, 1, 8), "flags that this version", True),
    ("manifest", lambda data: with_word(data, 7, -1), "place that is impossible", True),
    ("manifest", lambda data: with_word(data, 2, 2**50), "contradicts the manifest", True),
    ("data-0", lambda data: with_word(data, 17, 1), "layout is impossible", False),
])
def test_names_damage_in_format_2(grid, stored, name, damage, complaint, tool_finds_it):
    (stored / name).write_bytes(damage((stored / name).read_bytes()))
    done = grid.tool("verify", "saved")
    assert (done.returncode == 1 and complaint in done.stdout) == tool_finds_it
    assert grid(2, name="grid", fails=True) == [] and complaint in grid.said
    assert stored.exists()


def test_the_tool_lists_and_verifies_both_formats(grid, stored):
    shutil.copytree(TESTS / "recovery/stored", grid.saved, dirs_exist_ok=True)
    (grid.saved / "checkpoint-9-30-00000000000000aa").mkdir()
    rows = [line.split() for line in grid.tool("list", "saved").stdout.splitlines()[1:]]
    assert [row[:4] + row[5:6] for row in rows] == [
        ["30", "incomplete", "-", "-", "-"], ["20", "unfinished", "shared", "2", "1"],
        ["2", "unfinished", "shared", "2,any", "2"], ["10", "unfinished", "shared", "2", "1"]]
    done = grid.tool("verify", "saved")
    assert done.returncode == 0 and done.stdout.count(": whole\n") == 3
    assert grid.tool("verify", "saved", 20).stdout.count("\n") == 1
    assert grid.tool("verify", "saved", 30).returncode == 1
    for words in ([], ["list"], ["list", "missing"], ["verify", "saved", "x"], ["show", "saved"]):
        done = grid.tool(*words)
        assert done.returncode == 2 and done.stderr and not done.stdout
