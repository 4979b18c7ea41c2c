import pytest

import hopsolve as hs

ROADS = (
    '# a triangle and a spur\r\nmill "old town" 1\r\n\r\n"old town"\tL\'Isle 2\nL\'Isle mill 4.5\n'
)


def test_edges_are_undirected_and_arcs_directed(tmp_path):
    for name, length in [("map.edges", 6), ("map.arcs", 7.5)]:
        (tmp_path / name).write_text(ROADS)
        result = hs.solve(hs.read(tmp_path / name))
        assert result.objective == length
        assert result.labels == ["mill", "old town", "L'Isle"]


@pytest.mark.parametrize("line", ["a b", "a b c 1", "a b 1,5", '"a b 1', "a b nan", "a b -1"])
def test_invalid_line_error_has_line_number(tmp_path, line):
    (tmp_path / "map.edges").write_text(f"x y 1\n{line}")
    with pytest.raises(hs.InputError, match="line 2"):
        hs.read(tmp_path / "map.edges")


def test_legacy_encoding_requires_the_encoding_option(tmp_path):
    (tmp_path / "map.edges").write_text("a b 1\nMühle Mähle 2\nb Mühle 3", "cp1252")
    with pytest.raises(hs.InputError, match=r"line 2: this is not UTF-8 .* --encoding"):
        hs.read(tmp_path / "map.edges")
    assert hs.read(tmp_path / "map.edges", encoding="cp1252").labels[2:] == ("Mühle", "Mähle")
