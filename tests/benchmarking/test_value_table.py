from pathlib import Path

import pytest

from hopsolve import InputError
from hopsolve.benchmarking.value_table import read_best_known_values
from hopsolve.formats.source import ReadOptions

FILES = [Path("tours/berlin52.tsp.gz"), Path("be100.5.sparse"), Path("unlisted.dat")]


def read_values(directory, text, files=FILES, **options):
    (path := directory / "values.csv").write_text(text)
    return read_best_known_values(path, files, ReadOptions(**options))


@pytest.mark.parametrize(
    "text",
    [
        "kind,name,best\ntsp,berlin52,7542\nqubo,be100.5,-15868\nqap,unlisted,\n",
        "berlin52,7542\nbe100.5,-15868\n",
        "berlin52 : 7542 (EUC_2D)\nbe100.5 : -15868\n",
        "# optima\nberlin52   7542*\nbe100.5    -15868\n",
        "Best known values;;\n\nInstance;n;BKS\nBerlin52;52;7.542,0\nbe100.5;101;−15 868\n",
        'Optimal value,Best time,File\n"7,542.0",3,C:\\x\\berlin52.tsp\n-15868,1,be100.5.sparse\n',
        "Instanz\tn\tOptimum\nberlin52\t52\t7542\nbe100.5\t101\t-15868\nSumme\t\t#REF!\n",
        "name,best\nberlin52,1\ntours/berlin52.tsp,7542\nbe100.5,-15868\nunlisted.tsp,4\n",
    ],
)
def test_table_forms_give_the_same_values(tmp_path, text):
    assert read_values(tmp_path, text) == {FILES[0]: 7542, FILES[1]: -15868}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,best\nberlin52,7542\nberlin52,7544\n", "line 3.* both 7542 and 7544"),
        ("name,best\nberlin52,about 7542\n", "line 2.* is no number"),
        ("name,best\nbe100.5,(15868)\n", "line 2.* is no number"),
        ('name,best\nberlin52,"7,542*"\n', "line 2.*--decimal"),
        ("name,best\nberlin52,7,542\n", "line 2.* more cells"),
        ('name,best\nberlin52,"7,542"\n', "line 2.*--decimal"),
        ("name,best 2019,best 2024\nberlin52,7544,7542\n", "line 1.* only one column"),
        ("berlin52,52,7542\n", "Add a header row"),
    ],
)
def test_ambiguous_table_is_rejected(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_values(tmp_path, text)


def test_decimal_option_resolves_an_ambiguous_value(tmp_path):
    values = read_values(tmp_path, 'name,best\nberlin52,"7,542"\n', decimal="point")
    assert values == {FILES[0]: 7542}
