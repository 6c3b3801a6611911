from rich.cells import cell_len

from trailsift.cli.tables import TextTable

ROWS = [["1", "a long sentence that has to wrap"], ["22", "抹茶ラテを一つください"]]


def test_columns_align_and_never_wrap_in_a_pipe():
    assert TextTable(["n", "what"], [["1", "a\tb\nc"], ["22", "\x1b"]], [True, False]).lines(None) == [
        " n  what",
        "──  ─────",
        " 1  a b c",
        "22  \\x1b",
    ]


def test_the_widest_column_wraps_to_fit_and_loses_nothing():
    lines = TextTable(["n", "what"], ROWS, [True, False]).lines(20)
    assert max(map(cell_len, lines)) == 20
    assert lines[2:4] == [" 1  a long sentence", "    that has to wrap"]
    assert "".join(line[4:] for line in lines[4:]) == ROWS[1][1]
