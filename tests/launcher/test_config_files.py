"""-configfile and --app."""
import pytest

from launching import assert_refused, lines

SHOW = "sh -c 'echo $BULKHEAD_RANK $0 $A $(pwd -P)'"


@pytest.fixture
def launch(bulkhead, tmp_path):
    def run(content, *flags, flag="-configfile"):
        (tmp_path / "programs").write_bytes(content.encode())
        return bulkhead.mpiexec(flag, tmp_path / "programs", *flags, cwd="/")
    return run


@pytest.mark.parametrize("flag", ["-configfile", "--app"])
@pytest.mark.parametrize("content", [
    f"-n 2 {SHOW} a\n{SHOW} b\n",
    f"\ufeff# the job\r\n\r\n\t-np 2  {SHOW} a  # it's two\r\n{SHOW} b",
    f"-n 2 \\\n  {SHOW} \\ \n a :\n-n 1 {SHOW} b\n",
    f"-n 2\n{SHOW} a : {SHOW} b\n",
    f"-n\u00a02 {SHOW}\u00a0a\n\u00a0\n\u00a0{SHOW} b :\n",
])
def test_files_as_people_type_them(launch, flag, content):
    assert lines(launch(content, flag=flag)) == ["0 a /", "1 a /", "2 b /"]


def test_words_are_quoted_but_not_expanded(launch):
    done = launch(r"""printf <%s> "a 'b" '' c\ d e#f "\"\n" $HOME * '#' #""")
    assert done.stdout == r"""<a 'b><><c d><e#f><"\n><$HOME><*><#>"""


def test_quotes_keep_typographic_letters(launch):
    assert launch("printf <%s> 'a\u00a0b' '\u201cc'").stdout == "<a\u00a0b><\u201cc>"


def test_flags_on_the_command_line_hold_for_all_lines(launch):
    done = launch(f"-env A own {SHOW} a\n-n 1 -wdir /dev {SHOW} b\n{SHOW} c\n",
                  "-n", 2, "-wdir", "/usr", "-x", "A=all")
    assert lines(done) == ["0 a own /usr", "1 a own /usr", "2 b all /dev", "3 c all /usr",
                           "4 c all /usr"]


def test_a_lines_hosts_are_its_own(launch):
    done = launch("-n 2 -host c true\n-n 2 true\n", "--host", "a,b", "--dry-run")
    assert " --host c,c,a,b " in done.stdout


@pytest.mark.parametrize("content, flags, message", [
    ("# nothing\n-n 2\n", [], "names no program"),
    ("true\n\n-n two true\n", [], 'line 3: -n cannot be "two"'),
    ("echo 'open\n", [], "line 1: the quote ' is not closed"),
    ("true\n-n 2 -wdir /tmp\n", [], "no program after its last flags"),
    ("echo \u201cfirst run\u201d\n", [], "line 1: a word begins with a typographic quote"),
    ("true\necho \\\n", [], "ends with a backslash"),
    ("-configfile programs\n", [], "only one configuration file"),
    ("true\n", ["true"], "not both"),
])
def test_bad_files(launch, content, flags, message):
    assert_refused(launch(content, *flags), message, status=2)
